"""Hashes of the episodes that a model was trained on, which keep them out of its evaluation."""

import hashlib

import numpy as np
import torch
from torch import Tensor

from worldmodel_env.model.buffers import VariableLengthBuffers

NO_SEED = 0
"""Start hash of an episode that has no seed."""


def compute_episode_hashes(frames: np.ndarray, seed: int | None) -> Tensor:
    """Hash an episode's start (seed and first frame) and all its frames.

    Args:
        frames: uint8, shape (time, height, width, 3).
        seed: The seed of the env's reset, or None if it is unknown.

    Returns:
        int64, shape (2,): the start hash and the frames hash.
    """
    start_hash = NO_SEED if seed is None else _compute_hash(f"{seed}:".encode() + frames[0].tobytes())
    return torch.tensor([start_hash, _compute_hash(frames.tobytes())])


def _compute_hash(data: bytes) -> int:
    return int.from_bytes(hashlib.sha256(data).digest()[:8], signed=True)


class TrainingEpisodes(VariableLengthBuffers):
    """The set of training episodes. It is empty if they are unknown."""

    hashes: Tensor
    """int64, shape (num_episodes, 2), as `compute_episode_hashes` returns."""

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("hashes", torch.zeros(0, 2, dtype=torch.int64))

    def add_hashes(self, hashes: Tensor) -> None:
        """Add episodes by their hashes, shape (num_episodes, 2)."""
        self.hashes = torch.cat([self.hashes, hashes.to(self.hashes.device)])

    def has_episode(self, frames: np.ndarray, seed: int | None) -> bool:
        """Return whether the episode with these uint8 `frames` and this `seed` matches a training episode.

        Two seeded episodes match by seed and first frame, regardless of policy and length. If either has no seed,
        all frames must be equal. Equal frames from different seeds are independent samples of a small env.
        """
        start_hash, frames_hash = compute_episode_hashes(frames, seed).tolist()
        start_hashes, frames_hashes = self.hashes.unbind(1)
        has_same_frames = frames_hashes == frames_hash
        if seed is None:
            return bool(has_same_frames.any())
        return bool(torch.where(start_hashes == NO_SEED, has_same_frames, start_hashes == start_hash).any())
