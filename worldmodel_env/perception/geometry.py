"""Describes the position and shape of a slot by the image moments of its attention map."""

import torch
from torch import Tensor

POSITION_DIM = 2
GEOMETRY_DIM = 8
SKEW_DIM = 2
ATTENTION_THRESHOLD = 0.05
"""Subtracted from attention, since low values over the whole image would outweigh a small object."""


def compute_grid_positions(grid_size: int) -> Tensor:
    """Return the (x, y) cell centers of a square grid in [-1, 1], row-major, shape (cells, 2)."""
    coordinates = (2 * torch.arange(grid_size) + 1) / grid_size - 1
    return torch.cartesian_prod(coordinates, coordinates).flip(1)


def compute_geometry(attention: Tensor, positions: Tensor, has_skew: bool = False) -> Tensor:
    """Compute the image moments of attention maps.

    Args:
        attention: Values in [0, 1], shape (..., slots, patches).
        positions: (x, y) of each patch in [-1, 1], shape (..., patches, 2).
        has_skew: Whether to append the third angular moment.

    Returns:
        Shape (..., slots, 8), or (..., slots, 10) with `has_skew`. The values are the centroid (2),
        the square root of the area fraction, the standard deviations (2), the scaled covariance,
        and the fourth angular moment (2), which gives the orientation of a square. The third
        angular moment (2) distinguishes an asymmetric shape from its rotation by 180 degrees.
    """
    weights = (attention - ATTENTION_THRESHOLD).clamp(min=0)
    area = weights.sum(-1, keepdim=True)
    weights = weights / (area + 1e-3)

    def compute_mean(values: Tensor) -> Tensor:
        return (weights * values).sum(-1, keepdim=True)

    centroid = weights @ positions
    x = positions[..., None, :, 0] - centroid[..., 0, None]
    y = positions[..., None, :, 1] - centroid[..., 1, None]
    xx = x * x
    yy = y * y
    xy = x * y
    x_std = (compute_mean(xx) + 1e-6).sqrt()
    y_std = (compute_mean(yy) + 1e-6).sqrt()

    # The angular moment of order n is the mean of z ** n, where z = x + iy. These are the parts of z ** 2.
    real = xx - yy
    imaginary = 2 * xy
    fourth_moment = torch.cat([compute_mean(real**2 - imaginary**2), compute_mean(2 * real * imaginary)], -1)
    angular_moments = [fourth_moment / (compute_mean((xx + yy) ** 2) + 1e-6)]
    if has_skew:
        third_real = compute_mean(real * x - imaginary * y)
        third_imaginary = compute_mean(real * y + imaginary * x)
        third_moment = torch.cat([third_real, third_imaginary], -1)
        angular_moments.append(third_moment / (compute_mean(xx + yy) + 1e-4) ** 1.5)

    size = (area / weights.shape[-1]).sqrt()
    covariance = compute_mean(xy) / (x_std + y_std)
    return torch.cat([centroid, size, x_std, y_std, covariance, *angular_moments], -1)
