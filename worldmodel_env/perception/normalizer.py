"""Standardizes slots and proprioception."""

import torch
from torch import Tensor, nn

from worldmodel_env.spaces import SLOT_LIMIT

MIN_SCALE = 1e-3


class Normalizer(nn.Module):
    """Subtracts a mean, divides by a standard deviation, and clips to the observation bounds.

    Args:
        *shape: Shape of one sample. There is one mean per element and one scale per last-axis index.
    """

    mean: Tensor
    scale: Tensor

    def __init__(self, *shape: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(shape))
        self.register_buffer("scale", torch.ones(shape[-1]))

    def fit(self, samples: Tensor) -> None:
        """Set the statistics from `samples`, shape (samples, *shape)."""
        self.mean = samples.mean(0)
        # Objects share their scales. Per-object scales would amplify the noise of constant values.
        variance = (samples - self.mean).flatten(0, -2).square().mean(0)
        self.scale = variance.sqrt().clamp(min=MIN_SCALE)

    def forward(self, values: Tensor) -> Tensor:
        """Normalize `values`, shape (..., *shape)."""
        return ((values - self.mean) / self.scale).clamp(-SLOT_LIMIT, SLOT_LIMIT)

    def denormalize(self, values: Tensor) -> Tensor:
        """Invert `forward`, except for its clipping."""
        return values * self.scale + self.mean
