"""The workloads that the speed benchmarks share.

An env step includes the dynamics, the reward, termination and uncertainty heads, and any reset that is due.
"""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import VectorEnv
from stable_baselines3.common.vec_env import VecEnv

from benchmarks.timing import Workload
from planners import CEM, MPC, Reward
from worldmodel_env import WorldModel

PUSH_ENV_ID = "Imagined-CausalWorldPush-v0"
MAX_DISTINCT_ACTIONS = 32

# The search budget at which plans are compared with the reference networks.
CEM_SAMPLES = 300
CEM_ELITES = 30
CEM_ITERATIONS = 30
CEM_HORIZON = 5


def create_call_workload(num_units: int, function: Callable[..., object], *arguments: Any) -> Workload:
    """Return a workload that calls `function(*arguments)` once, and counts that as `num_units`."""

    def run_call() -> int:
        function(*arguments)
        return num_units

    return run_call


def create_env_workload(env: gymnasium.Env[Any, Any], num_steps: int) -> Workload:
    """Return a workload of `num_steps` random steps in a single env."""
    actions = _presample_actions(env.action_space, num_steps)
    env.reset()

    def run_steps() -> int:
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()
        return num_steps

    return run_steps


def create_vector_env_workload(envs: VectorEnv[Any, Any, Any], num_steps: int) -> Workload:
    """Return a workload of `num_steps` random steps in each env of an imagined Gymnasium VectorEnv."""
    action_batches = _presample_actions(envs.action_space, num_steps)
    envs.reset()

    def run_steps() -> int:
        num_transitions = 0
        for actions in action_batches:
            *_, info = envs.step(actions)
            # Next-step autoreset spends a step on each reset. Only the other envs report an uncertainty.
            num_transitions += int(info["_doubt"].sum())
        return num_transitions

    return run_steps


def create_sb3_workload(envs: VecEnv, num_steps: int) -> Workload:
    """Return a workload of `num_steps` random steps in each env of a Stable-Baselines3 VecEnv."""
    batch_space = gymnasium.vector.utils.batch_space(envs.action_space, envs.num_envs)
    action_batches = _presample_actions(batch_space, num_steps)
    envs.reset()

    def run_steps() -> int:
        for actions in action_batches:
            envs.step(actions)
        return num_steps * envs.num_envs

    return run_steps


def create_planning_workload(agent: MPC, observation: np.ndarray, num_plans: int) -> Workload:
    """Return a workload of `num_plans` calls of `agent.act(observation)`."""

    def run_plans() -> int:
        for _ in range(num_plans):
            agent.act(observation)
        return num_plans

    return run_plans


def create_cem_planner(model: WorldModel, horizon: int = CEM_HORIZON) -> MPC:
    """Return MPC over `horizon` steps with the comparison's search budget, without a policy prior or a value."""
    optimizer = CEM(CEM_SAMPLES, CEM_ELITES, CEM_ITERATIONS)
    return MPC(model, optimizer, Reward(model, use_value=False), horizon, prior="none")


def _presample_actions(action_space: gymnasium.Space[Any], num_steps: int) -> list[Any]:
    """Return one action per step, so that sampling is not timed. They repeat, which bounds the memory."""
    action_space.seed(0)
    actions = [action_space.sample() for _ in range(min(num_steps, MAX_DISTINCT_ACTIONS))]
    return [actions[step % len(actions)] for step in range(num_steps)]
