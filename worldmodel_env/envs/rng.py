"""Counter-based random numbers for a batch of envs, in which each env's stream is independent of the others."""

from collections.abc import Sequence

import numpy as np

from worldmodel_env.errors import UserError

SPLITMIX_INCREMENT = np.uint64(0x9E3779B97F4A7C15)


class CounterRNG:
    """Each sample is a hash of the env's seed, its episode index and a counter."""

    def __init__(self, num_envs: int) -> None:
        self.keys = np.random.SeedSequence().generate_state(num_envs, np.uint64)

    def seed(self, seeds: Sequence[int | None]) -> None:
        """Seed each env. None leaves its stream unchanged."""
        for index, seed in enumerate(seeds):
            if seed is None:
                continue
            if not isinstance(seed, int | np.integer) or seed < 0:
                raise UserError(f"seed must be an integer of at least 0, got {seed!r}.")
            self.keys[index] = np.random.SeedSequence(seed).generate_state(1, np.uint64)[0]

    def start_episodes(self, indices: np.ndarray) -> np.ndarray:
        """Advance the envs at `indices` to their next episodes, and return their samples for counter 0."""
        self.keys[indices] = _mix_bits(~self.keys[indices])
        return self.sample(np.zeros(len(indices), np.int64), indices)

    def sample(self, counters: np.ndarray, indices: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return uniform int64 values in [0, 2**63) for the envs at `indices`, one per entry of `counters`."""
        states = self.keys[indices] + counters.astype(np.uint64) * SPLITMIX_INCREMENT
        return (_mix_bits(states) >> 1).astype(np.int64)


def _mix_bits(values: np.ndarray) -> np.ndarray:
    """Apply the finalizer of the SplitMix64 generator."""
    values = (values ^ (values >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> 27)) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> 31)
