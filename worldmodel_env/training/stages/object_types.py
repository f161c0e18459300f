"""Classifies the objects in geometric slots by their visibility and motion."""

import torch
from torch import Tensor

from worldmodel_env.model import Trajectories, WorldModel, compute_slow_fraction, is_often_stationary
from worldmodel_env.perception import POSITION_DIM

UNOCCLUDED_AREA_QUANTILE = 0.9
MIN_RIGID_VISIBILITY = 0.7
MIN_STATIONARY_FRACTION = 0.2
MAX_STATIONARY_SPEED = 0.02
"""Relative to the mean speed of the fastest object."""


def compute_visibility(model: WorldModel, trajectories: Trajectories, is_per_episode: bool = False) -> Tensor:
    """Estimate each object's visible area as a fraction of its unoccluded area.

    Args:
        model: A world model with geometric slots.
        trajectories: Its encoded episodes.
        is_per_episode: Use the maximum area in each episode as the unoccluded area, not a quantile of all frames.

    Returns:
        Fractions in [0, 1], shape (num_frames, num_objects).
    """
    normalizer = model.encoder.slot_normalizer
    slots = trajectories.slots[:, : model.card.num_objects] * normalizer.scale + normalizer.mean
    areas = slots[..., POSITION_DIM].square()  # The feature after the position is the square root of the area.
    if is_per_episode:
        episode_indices = trajectories.get_episode_indices()[:, None].expand_as(areas)
        max_areas = torch.zeros_like(areas).scatter_reduce(0, episode_indices, areas, "amax")
        unoccluded_areas = max_areas.gather(0, episode_indices)
    else:
        unoccluded_areas = areas.kthvalue(1 + int(UNOCCLUDED_AREA_QUANTILE * len(areas)), dim=0).values
    return (areas / unoccluded_areas.clamp(min=1e-6)).clamp(max=1)


def find_rigid_objects(model: WorldModel, trajectories: Trajectories) -> Tensor:
    """Return a bool mask, shape (num_objects,), of the objects that are mostly visible or often stationary.

    An articulated object such as a robot arm is neither.
    """
    is_mostly_visible = compute_visibility(model, trajectories).median(0).values > MIN_RIGID_VISIBILITY
    positions = _get_positions(model, trajectories)
    stationary_fractions = compute_slow_fraction(positions, trajectories.step_index, MAX_STATIONARY_SPEED)
    return is_mostly_visible | (stationary_fractions > MIN_STATIONARY_FRACTION)


def find_passive_objects(model: WorldModel, trajectories: Trajectories) -> Tensor:
    """Return the slot indices of the rigid objects that are often at rest, such as a block but not a pendulum."""
    is_resting = is_often_stationary(_get_positions(model, trajectories), trajectories.step_index)
    return (model.encoder.is_rigid & is_resting).nonzero()[:, 0]


def _get_positions(model: WorldModel, trajectories: Trajectories) -> Tensor:
    return trajectories.slots[:, : model.card.num_objects, :POSITION_DIM]
