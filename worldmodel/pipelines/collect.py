"""Records episodes of a real env. This module must not import torch."""

from pathlib import Path
from typing import Any

from collectors.env_factory import EnvFactory
from collectors.policies import resolve_policy
from collectors.recording import record_episodes
from worldmodel.arguments import Env, Kwargs, PathLike, PolicyChoice, check_positive, create_seed_range
from worldmodel_env.files import check_writable


def collect_episodes(
    *,
    env: Env,
    output_directory: PathLike,
    num_episodes: int,
    policy: PolicyChoice,
    time_limit: int | None,
    record_masks: bool,
    env_kwargs: Kwargs | None,
    camera: str | None,
    proprio: tuple[str, ...] | None,
    first_seed: int,
    num_workers: int | None,
    ray_address: str | None,
) -> dict[str, Any]:
    """Run `worldmodel.collect`, which documents the arguments and the result."""
    check_positive(steps=time_limit)
    seeds = create_seed_range(first_seed, num_episodes)
    directory = Path(output_directory).expanduser()
    check_writable(directory / "episode")
    env_factory = EnvFactory.from_name(
        env, env_kwargs, steps=time_limit, masks=record_masks, camera=camera, proprio=proprio
    )
    observation_keys = env_factory.describe_observation()
    num_recorded = record_episodes(env_factory, resolve_policy(policy), seeds, directory, num_workers, ray_address)
    return {
        "episodes": num_episodes,
        "newly_recorded": num_recorded,
        "out": str(output_directory),
        "observation": observation_keys,
    }
