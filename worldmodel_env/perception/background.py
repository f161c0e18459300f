"""Estimates the background image of a fixed camera."""

import torch
from torch import Tensor

from worldmodel_env.perception.features import compute_patch_colors

COLOR_BANDWIDTH = 0.04
"""Bandwidth of the kernel density estimate over patch colors in [-1, 1]."""
MIN_DENSITY_RATIO = 8.0
"""Factor by which a color's density must exceed that of the median color to replace it."""


def estimate_background(frames: Tensor, patch_size: int) -> Tensor:
    """Estimate the background, without the objects that are at rest in most frames.

    The per-pixel median contains such objects. A patch of the median is therefore replaced by
    the same patch of a frame in which its color is much more frequent in the whole image.

    Args:
        frames: uint8, shape (frames, size, size, 3).
        patch_size: Side of a patch, in pixels.

    Returns:
        The background image, uint8, shape (size, size, 3).
    """
    median_image = frames.median(0).values
    median_colors = compute_patch_colors(median_image[None], patch_size)[0]

    def estimate_density(colors: Tensor) -> Tensor:
        distances = torch.cdist(colors, median_colors) / COLOR_BANDWIDTH
        return (-distances.square()).exp().sum(1)

    frame_colors = compute_patch_colors(frames, patch_size)
    densities = torch.stack([estimate_density(colors) for colors in frame_colors])
    max_density, frame_indices = densities.max(0)
    is_replaced = max_density > MIN_DENSITY_RATIO * estimate_density(median_colors)

    candidates = torch.cat([median_image[None], frames])
    grid_size = len(median_image) // patch_size
    patch_sources = torch.where(is_replaced, frame_indices + 1, 0).view(grid_size, grid_size)
    pixel_sources = patch_sources.repeat_interleave(patch_size, 0).repeat_interleave(patch_size, 1)
    return candidates.take_along_dim(pixel_sources[None, :, :, None], 0)[0]
