"""Motion statistics of the objects in recorded episodes.

In each function, `positions` has shape (num_frames, num_objects, 2), and `step_index`, shape
(num_frames,), counts the steps since the start of each frame's episode.
"""

import torch
from torch import Tensor

MAX_RESTING_SPEED = 0.15
"""Relative to the mean speed of the fastest object."""
MIN_RESTING_FRACTION = 0.25
MIN_MOBILE_DISTANCE = 0.25
"""Relative to the largest mean distance of any object from its initial position."""


def compute_slow_fraction(positions: Tensor, step_index: Tensor, max_speed: float) -> Tensor:
    """Compute the fraction of steps in which each object is slow.

    Args:
        positions: Shape (num_frames, num_objects, 2).
        step_index: Shape (num_frames,).
        max_speed: The threshold, relative to the mean speed of the fastest object.

    Returns:
        Shape (num_objects,).
    """
    is_within_episode = step_index[1:] > 0
    speeds = positions.diff(dim=0)[is_within_episode].norm(dim=-1)
    threshold = max_speed * speeds.mean(0).max()
    return (speeds < threshold).float().mean(0)


def is_often_stationary(positions: Tensor, step_index: Tensor) -> Tensor:
    """Return whether each object rests in more than MIN_RESTING_FRACTION of the steps, shape (num_objects,)."""
    return compute_slow_fraction(positions, step_index, MAX_RESTING_SPEED) > MIN_RESTING_FRACTION


def is_mobile(positions: Tensor, step_index: Tensor) -> Tensor:
    """Return whether each object moves far from its initial position, shape (num_objects,)."""
    first_rows = torch.arange(len(step_index), device=step_index.device) - step_index
    mean_distances = (positions - positions[first_rows]).norm(dim=-1).mean(0)
    return mean_distances > MIN_MOBILE_DISTANCE * mean_distances.max()


def select_movable_objects(positions: Tensor, step_index: Tensor, is_rigid: Tensor) -> list[int]:
    """Return the indices of the objects that the agent manipulates.

    Args:
        positions: Shape (num_frames, num_objects, 2).
        step_index: Shape (num_frames,).
        is_rigid: Boolean, shape (num_objects,).

    Returns:
        The first non-empty set of: rigid objects that move intermittently, rigid objects that move, all objects.
    """
    is_moving = is_rigid & is_mobile(positions, step_index)
    is_intermittent = is_moving & is_often_stationary(positions, step_index)
    for is_selected in (is_intermittent, is_moving):
        if is_selected.any():
            return is_selected.nonzero()[:, 0].tolist()
    return list(range(len(is_rigid)))
