"""Isolates the global random number generators from the side effects of other libraries."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch


@contextmanager
def preserve_global_rng_state() -> Iterator[None]:
    """Restore the global RNGs of Python, NumPy and torch (CPU) when the context exits.

    SB3 seeds and samples from all three. Importing SB3 or transformers samples from Python's.
    """
    python_state = random.getstate()
    numpy_state = np.random.get_state()
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
