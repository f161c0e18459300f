"""The layout of the collision dataset: its objects, their pairs, and the frames of a clip."""

from itertools import combinations

import torch
from torch import Tensor

from worldmodel_env import WorldModel
from worldmodel_env.model import Trajectories

NUM_CONTEXT_FRAMES = 6
NUM_FUTURE_FRAMES = 20
CLIP_LENGTH = NUM_CONTEXT_FRAMES + NUM_FUTURE_FRAMES
OBJECT_COLORS = {
    "red sphere": (0.9, 0.1, 0.1),
    "yellow capsule": (0.95, 0.9, 0.1),
    "blue cube": (0.1, 0.2, 0.95),
    "green capsule": (0.1, 0.8, 0.2),
}
"""RGB in [0, 1] by object name. The last word of a name is the shape."""
NUM_OBJECTS = len(OBJECT_COLORS)
OBJECT_PAIRS = list(combinations(range(NUM_OBJECTS), 2))


def split_clip_slots(trajectories: Trajectories) -> tuple[Tensor, Tensor]:
    """Return the slots of the context frames and of the future frames, each of shape (clips, frames, slots, dim)."""
    slots = trajectories.slots.unflatten(0, (-1, CLIP_LENGTH))
    return slots[:, :NUM_CONTEXT_FRAMES], slots[:, NUM_CONTEXT_FRAMES:]


@torch.no_grad()
def predict_future_slots(model: WorldModel, trajectories: Trajectories) -> Tensor:
    """Roll out `model` from the context of each clip, to shape (clips, NUM_FUTURE_FRAMES, slots, dim)."""
    last_context_rows = (trajectories.step_index == NUM_CONTEXT_FRAMES - 1).nonzero()[:, 0]
    state = model.burn_in_state(trajectories, last_context_rows)
    return model.rollout(state, NUM_FUTURE_FRAMES).slots
