"""Verifies by replay that stored episodes come from the env and the policy of the current run."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, NoReturn

import gymnasium
import numpy as np

from collectors.comparison import compute_frame_error, find_differences
from collectors.episodes import Rollout, describe_source, run_episode
from collectors.fingerprints import Fingerprint, compute_fingerprint, find_changed_keys
from collectors.policies import Policy
from collectors.policy_copy import copy_policy
from collectors.workers import MakeEnv
from worldmodel_env.episodes import Episode, Episodes
from worldmodel_env.episodes.store import Header, get_episode_path
from worldmodel_env.errors import UserError

# Limits of the additional replays, which run only if the fingerprints differ or are missing.
MAX_EXTRA_EPISODES = 64
MAX_EXTRA_STEPS = 2000

# Limits of the repeated replays that measure an env's or a policy's nondeterminism.
MAX_REPEATED_EPISODES = 3
NUM_REPEATS = 4

MAX_RENDERING_NOISE = 2.0
"""Largest mean absolute error of a frame, in levels of 0 to 255, that is attributed to the renderer."""


def verify_directory(
    directory: Path, make_env: MakeEnv, policy: Policy, seeds: Sequence[int]
) -> dict[str, Fingerprint]:
    """Check that `directory` holds only episodes of this env, and for `seeds` only of this policy.

    A sample of the episodes is replayed. A replay that differs from the stored episode is repeated.
    If the repeats are equal, the env or the policy has changed. Otherwise it is nondeterministic,
    and its fingerprint is compared instead.

    Args:
        directory: The episode directory, which need not exist.
        make_env: Creates the env.
        policy: A copy of it is replayed, so its state does not advance.
        seeds: The seeds whose stored episodes the run would reuse.

    Returns:
        The fingerprints of the roles "env" and "policy", to store with new episodes.

    Raises:
        UserError: If the stored episodes differ, or cannot be verified.
    """
    if directory.exists() and not directory.is_dir():
        raise NotADirectoryError(f"{directory} is a file. Pass a directory for the episodes.")
    with closing(make_env()) as env:
        fingerprints = {"env": compute_fingerprint(env), "policy": compute_fingerprint(policy)}
        episodes = Episodes(directory) if directory.exists() else None
        if not episodes:
            return fingerprints
        _verify_headers(episodes, env)
        verifier = _Verifier(episodes, copy_policy(policy), seeds, fingerprints)
        mismatches = verifier.find_mismatches(env)
    if mismatches:
        with closing(make_env()) as env:  # A new instance, since a constructor may sample too.
            verifier.verify_mismatches(env, mismatches)
    return fingerprints


def _reject_episode(path: Path, reason: str) -> NoReturn:
    raise UserError(
        f"The episodes in {path.parent} cannot be reused or extended: {path.name} {reason}. "
        "Delete that directory, or pass a new directory (--out of collect, --data of fit)."
    )


def _verify_headers(episodes: Episodes, env: gymnasium.Env[Any, Any]) -> None:
    source = describe_source(env)
    for path, header in zip(episodes.paths, episodes.read_headers(), strict=True):
        if header.source != source:
            _reject_episode(path, f"is from another env, {header.source}")
        stored_limit = header.source.time_limit
        if stored_limit not in (None, source.time_limit):
            _reject_episode(path, f"has the time limit {stored_limit}, but the env has {source.time_limit}")


@dataclass
class _ReplayNoise:
    """The differences between replays of one episode with the same env and policy."""

    fields: set[str] = field(default_factory=set)
    frame_error: float = 0.0

    @property
    def is_state_deterministic(self) -> bool:
        """Whether the seed and the actions determine the env's state."""
        return self.fields <= {"frames", "actions"} and self.frame_error <= MAX_RENDERING_NOISE


class _Verifier:
    """Replays the episodes of one directory. A mismatch is a replay that differs from its episode."""

    def __init__(
        self, episodes: Episodes, policy: Policy, seeds: Sequence[int], fingerprints: dict[str, Fingerprint]
    ) -> None:
        self.episodes = episodes
        self.headers = episodes.read_headers()
        self.policy = policy
        self.fingerprints = fingerprints
        self.reused_paths = {get_episode_path(episodes.directory, seed) for seed in seeds}
        self.initial_policy_fingerprint = compute_fingerprint(policy)
        # Fingerprint keys of mutable state, which comparisons ignore.
        self.state_keys: dict[str, set[str]] = {"env": set(), "policy": set()}

    def find_mismatches(self, env: gymnasium.Env[Any, Any]) -> dict[int, Rollout]:
        """Replay a sample of the episodes, and return the mismatches by episode index."""
        mismatches = {}
        for index in self._select_indices():
            stored = self.episodes[index]
            path = self.episodes.paths[index]
            replay = self._replay_episode(env, index, stored)
            if self._is_reused(index):
                if replay.episode.policy != stored.policy:
                    reason = f"has the policy {stored.policy!r}, but this run has {replay.episode.policy!r}"
                    _reject_episode(path, reason)
                if replay.episode.masks is not None and stored.masks is None:
                    _reject_episode(path, "has no masks")
            if find_differences(replay, Rollout(stored, stored.actions)):
                mismatches[index] = replay
        return mismatches

    def verify_mismatches(self, env: gymnasium.Env[Any, Any], mismatches: dict[int, Rollout]) -> None:
        """Raise UserError unless an unchanged but nondeterministic env or policy explains them all."""
        # A value that differs between two instances, or that a replay modifies, is not a parameter.
        self.state_keys["env"] = find_changed_keys(self.fingerprints["env"], compute_fingerprint(env))
        noise = self._measure_noise(env, mismatches)
        policy_fingerprint = compute_fingerprint(self.policy)
        self.state_keys["policy"] = find_changed_keys(self.initial_policy_fingerprint, policy_fingerprint)
        for index, replay in mismatches.items():
            self._verify_mismatch(index, replay, noise)

    def _verify_mismatch(self, index: int, replay: Rollout, noise: _ReplayNoise) -> None:
        stored = self.episodes[index]
        path = self.episodes.paths[index]
        differences = find_differences(replay, Rollout(stored, stored.actions), noise.frame_error)
        env_differences = sorted(differences - {"actions"})
        if noise.is_state_deterministic and env_differences:
            _reject_episode(path, f"replays with other {', '.join(env_differences)}, so the env has changed")
        if "actions" in differences and not noise.fields:
            _reject_episode(path, "has actions that the policy does not reproduce, so the policy has changed")
        has_fingerprints = bool(self.headers[index].fingerprints)
        if not noise.is_state_deterministic or (noise.frame_error > 0 and has_fingerprints):
            self._verify_fingerprint(index, "env")
        if "actions" in differences:
            self._verify_fingerprint(index, "policy")

    def _measure_noise(self, env: gymnasium.Env[Any, Any], mismatches: dict[int, Rollout]) -> _ReplayNoise:
        noise = _ReplayNoise()
        for index, first_replay in islice(mismatches.items(), MAX_REPEATED_EPISODES):
            stored = self.episodes[index]
            for _ in range(NUM_REPEATS):
                replay = self._replay_episode(env, index, stored)
                noise.fields |= find_differences(first_replay, replay)
                frame_error = compute_frame_error(first_replay.episode, replay.episode)
                noise.frame_error = max(noise.frame_error, frame_error)
                if not noise.is_state_deterministic:
                    return noise
        return noise

    def _verify_fingerprint(self, index: int, role: str) -> None:
        header = self.headers[index]
        if self._has_same_fingerprint(header, role):
            return
        cause = "its code or parameters have changed" if header.fingerprints else "the file has no fingerprint"
        _reject_episode(
            self.episodes.paths[index],
            f"cannot be verified: the {role} is not reproducible from the episode's seed, and {cause}",
        )

    def _has_same_fingerprint(self, header: Header, role: str) -> bool:
        if role not in header.fingerprints:
            return False
        return find_changed_keys(header.fingerprints[role], self.fingerprints[role]) <= self.state_keys[role]

    def _select_indices(self) -> list[int]:
        """Select up to three episodes of each group, and more of those with other fingerprints."""
        selected_indices: list[int] = []
        suspect_indices: list[int] = []
        for indices in self._group_indices():
            first_index = indices[0]
            # The extreme returns are the episodes most likely to reach a rare reward or termination.
            indices_by_return = sorted(indices, key=self.episodes.read_return)
            selected_indices += [first_index, indices_by_return[0], indices_by_return[-1]]
            roles = ("env", "policy") if self._is_reused(first_index) else ("env",)
            if not all(self._has_same_fingerprint(self.headers[first_index], role) for role in roles):
                suspect_indices += indices
        extra_indices = np.random.default_rng(0).permutation(suspect_indices)[:MAX_EXTRA_EPISODES]
        cumulative_steps = np.cumsum([self.headers[index].steps for index in extra_indices])
        selected_indices += extra_indices[cumulative_steps <= MAX_EXTRA_STEPS].tolist()
        return list(dict.fromkeys(selected_indices))

    def _group_indices(self) -> list[list[int]]:
        """Group the episodes by the env and policy that recorded them, and by whether they are reused."""
        groups: dict[tuple[bool, str], list[int]] = defaultdict(list)
        for index, header in enumerate(self.headers):
            if header.seed is None or header.policy is None:  # Imported episodes cannot be replayed.
                continue
            origin = repr(header.fingerprints) if header.fingerprints else header.policy
            groups[self._is_reused(index), origin].append(index)
        return list(groups.values())

    def _is_reused(self, index: int) -> bool:
        return self.episodes.paths[index] in self.reused_paths

    def _replay_episode(self, env: gymnasium.Env[Any, Any], index: int, stored: Episode) -> Rollout:
        """Apply the stored actions. The policy is queried only if the run would reuse the episode."""
        assert stored.seed is not None
        policy = self.policy if self._is_reused(index) else None
        return run_episode(env, policy, stored.seed, stored.actions)
