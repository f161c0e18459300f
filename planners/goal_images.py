"""Encodes goal images, and distributes the resulting goals over a batch of envs."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from worldmodel_env.errors import UserError
from worldmodel_env.model import Goal, WorldModel
from worldmodel_env.observations import resize_image


@torch.no_grad()
def encode_goal(model: WorldModel, images: np.ndarray, slot_indices: Sequence[int] | None) -> Goal:
    """Encode goal images of any size.

    Args:
        model: The model whose encoder is used.
        images: uint8, shape (height, width, 3) or (batch, height, width, 3).
        slot_indices: The object slots that must reach their targets. None means `model.movable`.
    """
    num_objects = model.card.num_objects
    selected_indices = model.movable if slot_indices is None else list(slot_indices)
    if not selected_indices or not set(selected_indices) <= set(range(num_objects)):
        raise UserError(f"objects must be one or more slot indices from 0 to {num_objects - 1}, got {slot_indices}.")
    batch = images if images.ndim == 4 else [images]
    frames = np.stack([resize_image(image, model.card.frame_size) for image in batch])
    slots = model.encoder.encode_images(frames)
    mask = slots.new_zeros(slots.shape[:2])
    mask[:, selected_indices] = 1
    return Goal(slots, mask)


def broadcast_goal(goal: Goal, num_envs: int) -> Goal:
    """Expand `goal`, whose batch size is 1 or `num_envs`, to `num_envs` rows."""
    num_goals = len(goal.slots)
    if num_goals not in (1, num_envs):
        raise UserError(f"There are {num_goals} goal images for {num_envs} envs. Pass one image, or one per env.")
    return Goal(goal.slots.expand(num_envs, -1, -1), goal.mask.expand(num_envs, -1))


def merge_goals(env_mask: Tensor, new_goal: Goal, previous_goal: Goal) -> Goal:
    """Return `new_goal` for the envs that `env_mask`, shape (num_envs,), selects, and `previous_goal` for the rest."""
    new_goal = broadcast_goal(new_goal, len(env_mask))
    previous_goal = broadcast_goal(previous_goal, len(env_mask))
    slots = torch.where(env_mask[:, None, None], new_goal.slots, previous_goal.slots)
    mask = torch.where(env_mask[:, None], new_goal.mask, previous_goal.mask)
    return Goal(slots, mask)
