"""Trains a Stable-Baselines3 agent in imagination, and evaluates it in the real env."""

import json
import shutil
import time
from pathlib import Path
from typing import Any

from collectors.env_factory import EnvFactory
from worldmodel.arguments import (
    Env,
    Kwargs,
    Model,
    PathLike,
    check_choice,
    check_positive,
    check_seed,
    create_seed_range,
)
from worldmodel.pipelines.agent_evaluation import evaluate_in_imagination, evaluate_in_real_env
from worldmodel.pipelines.agent_training import train_in_imagination
from worldmodel.pipelines.agents import create_baselines, create_sb3_agent, wrap_with_encoder
from worldmodel.pipelines.algorithms import check_algorithm
from worldmodel_env.checkpoints import load
from worldmodel_env.files import check_path_available, create_atomically, get_working_directory, normalize_output_path

MAX_SB3_SEED = 2**32 - 1
"""Stable-Baselines3 seeds NumPy's legacy generator, which takes 32 bits."""


def train_and_evaluate_agent(
    *,
    model_source: Model,
    output_directory: PathLike,
    algorithm_name: str,
    num_steps: int | None,
    extractor: str,
    num_episodes: int,
    first_episode_seed: int,
    include_baselines: bool,
    env: Env | None,
    env_kwargs: Kwargs | None,
    seed: int,
    device: str,
    num_workers: int | None,
) -> dict[str, Any]:
    """Run `worldmodel.learn`, which documents the arguments and the result."""
    # Stable-Baselines3 accepts floats such as 1e6.
    if isinstance(num_steps, float) and num_steps.is_integer():
        num_steps = int(num_steps)
    check_positive(steps=num_steps, workers=num_workers)
    check_choice("extractor", extractor, ("flat", "slots"))
    check_choice("baselines", include_baselines, (True, False))
    check_seed("seed", seed, MAX_SB3_SEED)
    check_seed("first_episode", first_episode_seed)
    episode_seeds = create_seed_range(first_episode_seed, num_episodes)
    check_path_available(Path(output_directory))
    output_directory = normalize_output_path(output_directory)
    checkpoint_directory = get_working_directory(output_directory)
    model = load(model_source, device)
    check_algorithm(algorithm_name, model)
    env_factory = EnvFactory.from_model(model, env, env_kwargs).check_compatible(model)

    start_time = time.perf_counter()
    use_slot_extractor = extractor == "slots"
    agent = train_in_imagination(model, algorithm_name, num_steps, use_slot_extractor, int(seed), checkpoint_directory)
    training_seconds = time.perf_counter() - start_time

    agent_factory = create_sb3_agent(model, agent.policy)
    policy = wrap_with_encoder(model, agent_factory, algorithm_name)
    baselines = create_baselines(model) if include_baselines else {}
    real_scores = evaluate_in_real_env(env_factory, policy, baselines, episode_seeds, num_workers)
    imagined_scores = evaluate_in_imagination(model, agent_factory(seed))
    scores = {
        "algo": algorithm_name,
        "steps": agent.num_timesteps,
        "seconds": training_seconds,
        "fingerprint": model.fingerprint,
        **imagined_scores,
        **real_scores,
    }

    with create_atomically(output_directory) as temporary_directory:
        temporary_directory.mkdir()
        agent.save(temporary_directory / "agent.zip")
        (temporary_directory / "scores.json").write_text(json.dumps(scores, indent=1) + "\n")
    shutil.rmtree(checkpoint_directory)
    return {"out": str(output_directory / "agent.zip")} | scores
