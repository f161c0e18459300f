"""Measures the return and the success rate of an agent, in the real env and in imagination."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any

import gymnasium
import numpy as np

from collectors.policies import Policy
from collectors.recording import run_episodes
from collectors.results import summarize_results
from collectors.workers import MakeEnv
from worldmodel.pipelines.agents import Agent
from worldmodel_env.model import WorldModel
from worldmodel_env.worlds import EVALUATION_SEED

MIN_IMAGINED_EPISODES = 16
MAX_IMAGINED_EPISODES = 1000
IMAGINED_STEP_BUDGET = 200_000
"""Divided by the time limit, this gives the number of imagined episodes, within the two bounds above."""


def evaluate_in_real_env(
    make_env: MakeEnv, policy: Policy, baselines: dict[str, Policy], seeds: Sequence[int], num_workers: int | None
) -> dict[str, Any]:
    """Run a policy and its baselines on the same seeds.

    Args:
        make_env: Builds the real env.
        policy: The policy to evaluate.
        baselines: Other policies, by name.
        seeds: One seed per episode.
        num_workers: Number of processes. None means one per core.

    Returns:
        The policy's `summarize_results`, "ms_per_action", "first_seed", and "baselines", which holds each baseline's
        summary by name, or None if there are no baselines.
    """
    results = run_episodes(make_env, policy, seeds, num_workers)
    policy_seconds = sum(result.policy_seconds for result in results)
    num_steps = sum(result.num_steps for result in results)
    baseline_summaries = {
        name: summarize_results(run_episodes(make_env, baseline, seeds, num_workers, label=name))
        for name, baseline in baselines.items()
    }
    return summarize_results(results) | {
        "ms_per_action": 1000 * policy_seconds / num_steps,
        "first_seed": seeds[0],
        "baselines": baseline_summaries or None,
    }


def evaluate_in_imagination(model: WorldModel, agent: Agent) -> dict[str, Any]:
    """Run an agent in imagined episodes, from initial states to termination or the time limit.

    Args:
        model: The world model.
        agent: Must accept a batch of observations.

    Returns:
        "imagined_mean_return", without the uncertainty penalty, and "imagined_success_rate", which is None if the
        model predicts no success flag.
    """
    num_episodes = IMAGINED_STEP_BUDGET // model.card.max_episode_steps
    num_episodes = min(max(num_episodes, MIN_IMAGINED_EPISODES), MAX_IMAGINED_EPISODES)
    returns = np.zeros(num_episodes)
    is_success = np.zeros(num_episodes, bool)
    is_running = np.ones(num_episodes, bool)
    with closing(gymnasium.make_vec("Imagined-v0", num_episodes, model=model)) as envs:
        observations, _ = envs.reset(seed=EVALUATION_SEED)
        while is_running.any():
            observations, _, terminated, truncated, info = envs.step(agent(observations))
            returns += np.where(is_running, info["task_reward"], 0.0)
            is_success = np.where(is_running, info.get("is_success", False), is_success)
            is_running &= ~(terminated | truncated)
    success_rate = float(is_success.mean()) if model.card.has_success else None
    return {"imagined_success_rate": success_rate, "imagined_mean_return": float(returns.mean())}
