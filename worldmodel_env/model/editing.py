"""Counterfactual states, in which one object is moved. The others keep their positions and velocities."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from worldmodel_env.errors import UserError
from worldmodel_env.model.state import State
from worldmodel_env.model.world_model import WorldModel
from worldmodel_env.perception import POSITION_DIM
from worldmodel_env.spaces import SLOT_LIMIT

MAX_CANDIDATE_POSITIONS = 256


def check_object_index(model: WorldModel, slot_index: int = 0) -> None:
    """Raise UserError unless `slot_index` is an object slot of `model` and its slots have positions."""
    settings = model.card.architecture.perception
    if settings.uses_auxiliary_losses or not settings.extractor.is_geometric:
        raise UserError(
            "This model's slots are not objects with positions. Use a model that was trained with a fixed camera."
        )
    num_objects = model.card.num_objects
    if not isinstance(slot_index, int | np.integer) or not 0 <= slot_index < num_objects:
        raise UserError(f"slot_index must be an integer from 0 to {num_objects - 1}, got {slot_index!r}.")


def move_object(model: WorldModel, state: State, slot_index: int, position: Any) -> State:
    """Return a copy of `state` in which an object is at rest at `position`.

    Args:
        model: A model with geometric slots.
        state: The batch of states to edit.
        slot_index: The object's slot.
        position: (x, y) in pixels, from the top left corner of the frame.
    """
    check_object_index(model, slot_index)
    frame_size = model.card.frame_size
    target = np.asarray(position, np.float32)
    is_in_frame = (target >= 0) & (target <= frame_size)
    if target.shape != (POSITION_DIM,) or not is_in_frame.all():
        raise UserError(f"position must be (x, y) in pixels with both values from 0 to {frame_size}, got {position!r}.")
    current_position = model.encoder.get_positions(state.slots)[:, slot_index]
    displacement = torch.from_numpy(target).to(model.device) - current_position
    # Before normalization, a frame spans [-1, 1].
    position_scale = model.encoder.slot_normalizer.scale[:POSITION_DIM]
    slot = state.slots[:, slot_index].clone()
    slot[:, :POSITION_DIM] += displacement * 2 / frame_size / position_scale
    return _replace_slot(model, state, slot_index, slot.clamp(-SLOT_LIMIT, SLOT_LIMIT))


def isolate_objects(model: WorldModel, state: State, slot_indices: Sequence[int]) -> State:
    """Return a copy of `state` in which some objects cannot interact with the others.

    This emulates removal, which the dynamics has no training data for. Each object moves to the
    recorded position that is farthest from its nearest remaining object.

    Args:
        model: A model with geometric slots.
        state: The batch of states to edit.
        slot_indices: The slots of the objects to move.
    """
    remaining_indices = [index for index in range(model.card.num_objects) if index not in slot_indices]
    if not remaining_indices:
        return state
    recorded_slots = model.initial_states.slots
    stride = math.ceil(len(recorded_slots) / MAX_CANDIDATE_POSITIONS)
    candidate_slots = recorded_slots[::stride].float()
    candidate_positions = model.encoder.get_positions(candidate_slots)
    remaining_positions = model.encoder.get_positions(state.slots)[:, remaining_indices]
    for slot_index in slot_indices:
        distances = torch.cdist(remaining_positions, candidate_positions[None, :, slot_index])
        farthest_indices = distances.amin(1).argmax(1)
        state = _replace_slot(model, state, slot_index, candidate_slots[farthest_indices, slot_index])
    return state


def _replace_slot(model: WorldModel, state: State, slot_index: int, slot: Tensor) -> State:
    """Set a slot to `slot`, (batch, dim), with zero velocity, and recompute the memory."""
    observation = state.observation.clone()
    observation[:, slot_index] = model.build_observation(slot, slot)
    return model.infer_state_from_observation(observation, state.action)
