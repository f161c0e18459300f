"""Independent RNG streams, derived from an episode's seed and a purpose string."""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np


def create_rng(seed: int, purpose: str) -> np.random.Generator:
    """Create a generator that is independent of those of other purposes and of the env's.

    With the env's stream, a policy would sample a decoy goal equal to the task's goal.

    Args:
        seed: The episode's seed.
        purpose: Identifies the stream. Changing this string changes the recorded episodes.
    """
    return np.random.default_rng(_create_seed_sequence(seed, purpose))


class _GlobalRNGState(NamedTuple):
    python: Any
    numpy: Any
    torch: Any


class GlobalRandomStream:
    """A private state of the global RNGs of Python, NumPy and, if it is imported, torch on the CPU.

    It makes an env or a policy that samples from these RNGs reproducible per episode.

    Args:
        seed: The episode's seed.
        purpose: Separates the streams of an episode, so that an env replays identically without
            its policy.
    """

    def __init__(self, seed: int, purpose: str) -> None:
        python_seed, numpy_seed, torch_seed = _create_seed_sequence(seed, purpose).generate_state(3).tolist()
        bit_generator_class = type(np.random.get_bit_generator())
        self._torch = sys.modules.get("torch")  # Importing torch would cost each worker seconds.
        self._inactive_state = _GlobalRNGState(
            python=random.Random(python_seed).getstate(),
            numpy=np.random.RandomState(bit_generator_class(numpy_seed)).get_state(legacy=False),
            torch=None if self._torch is None else self._torch.Generator().manual_seed(torch_seed).get_state(),
        )

    @contextmanager
    def activate(self) -> Iterator[None]:
        """Continue this stream in the global RNGs, and restore the caller's state on exit."""
        self._swap_state()
        try:
            yield
        finally:
            self._swap_state()

    def _swap_state(self) -> None:
        next_state = self._inactive_state
        self._inactive_state = _GlobalRNGState(
            python=random.getstate(),
            numpy=np.random.get_state(legacy=False),
            torch=None if self._torch is None else self._torch.get_rng_state(),
        )
        random.setstate(next_state.python)
        np.random.set_state(next_state.numpy)
        if self._torch is not None:
            self._torch.set_rng_state(next_state.torch)


def _create_seed_sequence(seed: int, purpose: str) -> np.random.SeedSequence:
    return np.random.SeedSequence([seed, *purpose.encode()])
