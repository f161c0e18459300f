"""Runs seeded episodes in a real env, and stores them.

An episode depends on its seed, but not on the number of workers. Before a function here writes to a
directory, it verifies that the existing episodes come from the same env and policy.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gymnasium

from collectors.episodes import run_episode
from collectors.fingerprints import Fingerprint, find_changed_keys
from collectors.policies import Policy
from collectors.results import EpisodeResult
from collectors.verification import verify_directory
from collectors.workers import MakeEnv, map_seeds
from worldmodel_env.episodes import Episode, Episodes
from worldmodel_env.episodes.store import (
    Header,
    create_header,
    get_episode_path,
    read_episode_header,
    serialize_episode,
)
from worldmodel_env.errors import UserError
from worldmodel_env.files import write_atomic

NUM_PILOT_EPISODES = 6
"""Number of episodes from which `record_steps` first estimates the episode length."""

PROGRESS_LABEL = "real episodes"


def evaluate_episode(env: gymnasium.Env[Any, Any], policy: Policy, seed: int) -> tuple[Episode, EpisodeResult]:
    """Run one episode in this process, and return it with its result.

    Args:
        env: An env with Dict(pixels, proprio) observations.
        policy: Selects the actions.
        seed: The episode's seed.
    """
    rollout = run_episode(env, policy, seed)
    return rollout.episode, EpisodeResult.from_episode(rollout.episode, rollout.policy_seconds)


def run_episodes(
    make_env: MakeEnv,
    policy: Policy,
    seeds: Sequence[int],
    num_workers: int | None = None,
    output_directory: Path | None = None,
    label: str = PROGRESS_LABEL,
) -> list[EpisodeResult]:
    """Run one episode per seed, and return their results in the order of `seeds`.

    Args:
        make_env: Creates the env.
        policy: Selects the actions.
        seeds: The seeds of the episodes.
        num_workers: Number of processes. None uses every core.
        output_directory: If given, the episodes are also stored there.
        label: Label of the progress bar.
    """
    if output_directory is not None:
        return _Recorder(make_env, policy, seeds, output_directory, num_workers).record_seeds(seeds, label)

    def compute_result(env: gymnasium.Env[Any, Any], seed: int) -> EpisodeResult:
        _, result = evaluate_episode(env, policy, seed)
        return result

    return list(map_seeds(make_env, compute_result, seeds, num_workers, label))


def record_episodes(
    make_env: MakeEnv,
    policy: Policy,
    seeds: Sequence[int],
    output_directory: Path,
    num_workers: int | None = None,
    ray_address: str | None = None,
) -> int:
    """Record the episodes of `seeds` that `output_directory` lacks, and return their number.

    Args:
        make_env: Creates the env.
        policy: Selects the actions.
        seeds: The seeds of the episodes.
        output_directory: The episode directory, which need not exist.
        num_workers: Number of processes. None uses every core.
        ray_address: If given, the episodes run on the Ray cluster at this address.
    """
    recorder = _Recorder(make_env, policy, seeds, output_directory, num_workers, ray_address)
    return recorder.record_missing_seeds(seeds)


def record_steps(
    make_env: MakeEnv,
    policy: Policy,
    seeds: Sequence[int],
    min_steps: int,
    output_directory: Path,
    num_workers: int | None = None,
) -> int:
    """Record a prefix of `seeds` that contains at least `min_steps` steps, and return its length.

    Args:
        make_env: Creates the env.
        policy: Selects the actions.
        seeds: The available seeds. Recording also stops when all of them are used.
        min_steps: Total number of steps to reach, including those of reused episodes.
        output_directory: The episode directory, which need not exist.
        num_workers: Number of processes. None uses every core.
    """
    recorder = _Recorder(make_env, policy, seeds, output_directory, num_workers)
    num_episodes = min(NUM_PILOT_EPISODES, len(seeds))
    while True:
        recorder.record_missing_seeds(seeds[:num_episodes])
        headers = Episodes(output_directory, seeds[:num_episodes]).read_headers()
        num_steps = sum(header.steps for header in headers)
        if num_steps >= min_steps or num_episodes == len(seeds):
            return num_episodes
        num_episodes = min(math.ceil(num_episodes * min_steps / num_steps), len(seeds))


@dataclass(frozen=True)
class _EpisodeFile:
    """A serialized episode, which a worker can send to another machine."""

    path: Path
    header: Header
    contents: bytes

    def write_if_missing(self) -> None:
        """Write the file, or keep that of a concurrent collector if it is equivalent."""
        if not self.path.exists():
            write_atomic(self.path, self.contents)
        elif not _is_equivalent(read_episode_header(self.path), self.header):
            raise UserError(
                f"Another collector wrote {self.path} with other settings. "
                "Give each collector a separate directory or a different --seed."
            )


class _Recorder:
    """Verifies an episode directory for `seeds` once, and then adds episodes to it."""

    def __init__(
        self,
        make_env: MakeEnv,
        policy: Policy,
        seeds: Sequence[int],
        directory: Path,
        num_workers: int | None,
        ray_address: str | None = None,
    ) -> None:
        self.make_env = make_env
        self.policy = policy
        self.directory = directory
        self.num_workers = num_workers
        self.ray_address = ray_address
        self.fingerprints: dict[str, Fingerprint] = verify_directory(directory, make_env, policy, seeds)

    def record_missing_seeds(self, seeds: Sequence[int]) -> int:
        missing_seeds = [seed for seed in seeds if not get_episode_path(self.directory, seed).exists()]
        if missing_seeds:
            self.record_seeds(missing_seeds, PROGRESS_LABEL)
        return len(missing_seeds)

    def record_seeds(self, seeds: Sequence[int], label: str) -> list[EpisodeResult]:
        results = []
        outputs = map_seeds(self.make_env, self._record_episode, seeds, self.num_workers, label, self.ray_address)
        for result, unwritten_file in outputs:
            results.append(result)
            if unwritten_file is not None:
                unwritten_file.write_if_missing()
        return results

    def _record_episode(self, env: gymnasium.Env[Any, Any], seed: int) -> tuple[EpisodeResult, _EpisodeFile | None]:
        """Run in a worker. A Ray worker returns the file, since it may not share the caller's disk."""
        episode, result = evaluate_episode(env, self.policy, seed)
        header = create_header(episode, self.fingerprints)
        file = _EpisodeFile(get_episode_path(self.directory, seed), header, serialize_episode(episode, header))
        if self.ray_address is not None:
            return result, file
        file.write_if_missing()
        return result, None


def _is_equivalent(existing: Header, new: Header) -> bool:
    """Return whether two episodes of one source have the same arrays or the same fingerprints."""
    if existing.policy != new.policy or existing.source != new.source:
        return False
    has_same_fingerprints = all(
        role in existing.fingerprints and not find_changed_keys(existing.fingerprints[role], fingerprint)
        for role, fingerprint in new.fingerprints.items()
    )
    return existing.digest == new.digest or has_same_fingerprints
