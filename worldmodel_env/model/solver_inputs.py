"""Validates and flattens the arguments that stable-worldmodel's solvers pass to `get_cost`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from worldmodel_env.errors import UserError
from worldmodel_env.model.card import ModelCard


def flatten_solver_inputs(card: ModelCard, info: Mapping[str, Any], actions: Tensor) -> tuple[Tensor, Tensor]:
    """Merge the env and sample axes, and unpack action blocks into single steps.

    Args:
        card: The metadata of the model that evaluates the plans.
        info: As in `WorldModel.get_cost`.
        actions: As in `WorldModel.get_cost`.

    Returns:
        The latest observations, shape (envs * samples, slots, 2 * dim), and the plans, shape
        (envs * samples, steps, action_size). Both are on the device of `actions`.
    """
    expected_shape = (*actions.shape[:2], *card.observation_shape)
    actual_shape = tuple(np.shape(info.get("observation", ())))
    if actual_shape[:2] + actual_shape[-2:] != expected_shape:
        raise UserError(
            f'info["observation"] must have shape {expected_shape}, with an optional history axis after the second, '
            f"got {actual_shape}. Pass the observations of a Real-* or Imagined-* env of this model."
        )
    action_size = card.actions.size
    if actions.ndim != 4 or actions.shape[3] % action_size != 0:
        raise UserError(
            f"actions must have shape (envs, samples, horizon, a multiple of {action_size}), "
            f"got {tuple(actions.shape)}."
        )
    num_plans = actions.shape[0] * actions.shape[1]
    histories = torch.as_tensor(info["observation"]).to(actions).reshape(num_plans, -1, *card.observation_shape)
    return histories[:, -1], actions.reshape(num_plans, -1, action_size)
