"""A module whose buffers have a length that is known only after training."""

import math
from typing import Any

from torch import Tensor, nn


class VariableLengthBuffers(nn.Module):
    """Base class of modules whose buffers share a first axis, which `load_state_dict` resizes."""

    def _load_from_state_dict(self, state_dict: dict[str, Tensor], prefix: str, *args: Any, **kwargs: Any) -> None:
        buffers = dict(self.named_buffers())
        # The smallest count bounds the allocation by the stored data. torch then reports any
        # missing tensor or shape mismatch.
        num_rows = min(_count_rows(state_dict.get(prefix + name), buffer) for name, buffer in buffers.items())
        for name, buffer in buffers.items():
            setattr(self, name, buffer.new_zeros(num_rows, *buffer.shape[1:]))
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)


def _count_rows(stored: Tensor | None, buffer: Tensor) -> int:
    """Return the number of rows of `buffer` that the values of `stored` would fill."""
    if stored is None:
        return 0
    return stored.numel() // math.prod(buffer.shape[1:])
