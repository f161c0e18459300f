"""Goals in slot space, for goal-conditioned policies and planning."""

from dataclasses import dataclass

import torch
from torch import Tensor

from worldmodel_env.perception import POSITION_DIM

GOAL_UNCERTAINTY_PENALTY = 0.25
"""In units of slot distance. With a larger weight, plans stop short of positions that are rare in the data."""
SHAPE_WEIGHT = 0.25
"""Weight of a slot's shape distance, relative to 1.0 for its position distance."""
MAX_DISPLACEMENT = 3.0
"""Bound on the norm of the position displacement that the goal-conditioned policy reads."""
HALF_SATURATION_DISTANCE = 0.5
"""The distance at which that displacement reaches half of its bound."""
NORM_EPSILON = 1e-4


@dataclass(frozen=True, eq=False)
class Goal:
    """A batch of target slots."""

    slots: Tensor
    """Normalized, shape (batch, slots, dim)."""
    mask: Tensor
    """Shape (batch, slots): 1.0 for the slots that must reach their targets, and 0.0 for the others."""

    def compute_distance(self, slots: Tensor) -> Tensor:
        """Sum the distances of the selected slots to their targets.

        Args:
            slots: Normalized, shape (batch, slots, dim).

        Returns:
            Shape (batch,).
        """
        # With a joint norm, an irreducible shape error would flatten the gradient of the position error.
        position_error, shape_error = (slots - self.slots).tensor_split([POSITION_DIM], -1)
        distances = _compute_smooth_norm(position_error) + SHAPE_WEIGHT * _compute_smooth_norm(shape_error)
        return (distances[..., 0] * self.mask).sum(-1)

    def append_to_observation(self, observation: Tensor) -> Tensor:
        """Build the input of the goal-conditioned policy and value heads.

        Args:
            observation: Shape (batch, slots, 2 * dim).

        Returns:
            Shape (batch, slots, 3 * dim + 1): the observation, the masked displacement to the goal, and the mask.
        """
        slot_dim = self.slots.shape[-1]
        displacement = self.slots - observation[..., :slot_dim]
        position_displacement, shape_displacement = displacement.tensor_split([POSITION_DIM], -1)
        # Small displacements are amplified, or the policy would stop short of the goal.
        distance = _compute_smooth_norm(position_displacement)
        position_displacement = MAX_DISPLACEMENT * position_displacement / (HALF_SATURATION_DISTANCE + distance)
        displacement = torch.cat([position_displacement, shape_displacement], -1)
        mask = self.mask[..., None]
        return torch.cat([observation, displacement * mask, mask], -1)


def _compute_smooth_norm(vectors: Tensor) -> Tensor:
    """Return the Euclidean norm over the last axis, shape (..., 1), with a finite gradient at 0."""
    return (vectors.square().sum(-1, keepdim=True) + NORM_EPSILON).sqrt()
