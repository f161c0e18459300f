"""Measures how well a model's training data covers the evaluation episodes."""

import math

import torch

from worldmodel_env.model import Trajectories, WorldModel

MAX_TRANSITIONS = 4096


@torch.no_grad()
def compute_uncertain_fraction(model: WorldModel, trajectories: Trajectories) -> float:
    """Return the fraction of transitions whose epistemic uncertainty exceeds 1. It is 0.1 on the training data.

    Args:
        model: The evaluated model.
        trajectories: Episodes encoded by `model`. At most MAX_TRANSITIONS evenly spaced transitions are used.
    """
    rows = trajectories.get_transition_rows()
    stride = math.ceil(len(rows) / MAX_TRANSITIONS)
    rows = rows[::stride]
    transition = model.step(model.burn_in_state(trajectories, rows), trajectories.actions[rows])
    return float((transition.doubt > 1).float().mean())
