"""Absolute and relative position encodings for attention over time."""

import torch
from torch import Tensor

MAX_PERIOD = 10_000


def compute_sinusoidal_encoding(positions: Tensor, width: int) -> Tensor:
    """Compute the fixed position encoding of Vaswani et al. (2017).

    Args:
        positions: Shape (num_positions,).
        width: Number of channels.

    Returns:
        Shape (num_positions, width): the sines, then the cosines.
    """
    exponents = torch.arange(0, width, 2, device=positions.device) / width
    angles = positions[:, None] * MAX_PERIOD**-exponents
    return torch.cat([angles.sin(), angles.cos()], -1)[:, :width]


def compute_window_bias(relative_position_bias: Tensor, num_queries: int, num_keys: int) -> Tensor:
    """Compute the additive mask of causal sliding-window attention.

    Args:
        relative_position_bias: Shape (heads, window). Column `i` is the bias for a key that is
            `i` steps older than the query.
        num_queries: The queries are the last `num_queries` time steps.
        num_keys: Total number of time steps.

    Returns:
        Shape (heads, num_queries, num_keys), with -inf for keys outside the window.
    """
    window = relative_position_bias.shape[1]
    key_steps = torch.arange(num_keys, device=relative_position_bias.device)
    query_steps = key_steps[num_keys - num_queries :]
    lags = query_steps[:, None] - key_steps
    is_masked = (lags < 0) | (lags >= window)
    return relative_position_bias[:, lags.clamp(0, window - 1)].masked_fill(is_masked, -torch.inf)
