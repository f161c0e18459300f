"""Converts actions between an env's space and the form that Stable-Baselines3 requires."""

import math
from typing import Any

import gymnasium
import numpy as np

from worldmodel_env.spaces import ActionSpec


def to_sb3_space(spec: ActionSpec) -> gymnasium.Space[Any]:
    """Return the space in SB3's form: flat discrete actions that start at 0, or a float Box with at least one axis."""
    if spec.kind == "Discrete":
        return gymnasium.spaces.Discrete(spec.num_choices[0])
    if spec.kind == "MultiDiscrete":
        return gymnasium.spaces.MultiDiscrete(list(spec.num_choices))
    if spec.kind == "MultiBinary":
        return gymnasium.spaces.MultiBinary(len(spec.low))
    low, high = spec.bounds.astype(np.float32).reshape(2, *(spec.shape or (1,)))
    return gymnasium.spaces.Box(low, high)


def own_actions(spec: ActionSpec, actions: Any, batch_shape: tuple[int, ...] | None = None) -> np.ndarray:
    """Convert the actions of an agent that trained in `make_vec_env` to the env's own action space.

    Args:
        spec: `model.card.actions`.
        actions: One action, or a batch.
        batch_shape: The expected leading axes. By default they are inferred.

    Returns:
        Actions of shape (*batch_shape, *spec.shape). Box actions are clipped to their bounds.
    """
    actions = np.asarray(actions)
    batch_shape = batch_shape or actions.shape[: actions.ndim - _count_sb3_axes(spec)]
    if actions.size == math.prod(batch_shape + spec.shape):
        actions = actions.reshape(batch_shape + spec.shape)
        if spec.is_discrete:
            actions = actions + spec.bounds[0]
    return spec.validate(actions, batch_shape)[()]


def _count_sb3_axes(spec: ActionSpec) -> int:
    if spec.kind == "Discrete":
        return 0
    return 1 if spec.is_discrete else max(1, len(spec.shape))
