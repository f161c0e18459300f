"""Renders the segmentation of a clip in false color."""

import numpy as np
import torch

from worldmodel_env.perception.perception import Perception

LABEL_COLORS = np.array(
    [
        (24, 24, 24),
        (230, 159, 0),
        (86, 180, 233),
        (0, 158, 115),
        (240, 228, 66),
        (204, 121, 167),
        (213, 94, 0),
        (0, 114, 178),
    ],
    np.uint8,
)
"""The background color, followed by the colorblind-safe palette of Okabe and Ito."""


@torch.no_grad()
def segment_clip(perception: Perception, clip: np.ndarray) -> np.ndarray:
    """Map a uint8 clip (time, size, size, 3) to its segmentation labels (time, size, size)."""
    frames = torch.from_numpy(clip).to(perception.pixel_positions.device)
    return perception.segment(frames).cpu().numpy()


def render_segmentation(perception: Perception, clip: np.ndarray) -> np.ndarray:
    """Return a uint8 clip (time, size, size, 3) with each pixel in the color of its label."""
    return LABEL_COLORS[segment_clip(perception, clip) % len(LABEL_COLORS)]
