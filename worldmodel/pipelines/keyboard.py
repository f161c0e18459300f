"""Maps keyboard keys to the actions of any supported action space."""

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from worldmodel_env.spaces import ActionSpec

DIGIT_KEYS = "1234567890"
MAXIMUM_KEYS = "qwertyuiop"
"""The i-th key sets action component i to its upper bound."""
MINIMUM_KEYS = "asdfghjkl;"
"""The i-th key sets action component i to its lower bound."""
MAX_SIMULTANEOUS_KEYS = 3


class KeyBindings(NamedTuple):
    """The controls of `gymnasium.utils.play.play`."""

    keys_to_action: dict[tuple[str, ...], Any]
    """The action for each combination of pressed keys."""
    noop_action: Any
    """The action while no key is pressed."""
    instructions: str
    """A description of the controls for the player."""


def create_key_bindings(spec: ActionSpec, discrete_keys: str = "") -> KeyBindings:
    """Bind keys to actions.

    Args:
        spec: The action space.
        discrete_keys: For a Discrete space, one key per action after the first. By default, the digits.
    """
    if spec.kind == "Discrete":
        return _bind_discrete_actions(spec, discrete_keys or DIGIT_KEYS)
    return _bind_action_components(spec)


def _bind_discrete_actions(spec: ActionSpec, keys: str) -> KeyBindings:
    low, high = (bound.item() for bound in spec.bounds)
    values_by_key = dict(zip(keys, range(low + 1, high + 1), strict=False))
    legend = ", ".join(f"{key!r} for {value}" for key, value in values_by_key.items())
    return KeyBindings(
        keys_to_action={(key,): _create_action(spec, value) for key, value in values_by_key.items()},
        noop_action=_create_action(spec, low),
        instructions=f"Hold {legend}. With no key pressed, the action is {low}.",
    )


def _bind_action_components(spec: ActionSpec) -> KeyBindings:
    low, high = (bound.ravel() for bound in spec.bounds)
    midpoint = (low + high) // 2 if spec.is_discrete else low / 2 + high / 2
    maximum_keys = MAXIMUM_KEYS[: len(low)]
    minimum_keys = MINIMUM_KEYS[: len(low)]
    assignments_by_key = {key: (index, high[index]) for index, key in enumerate(maximum_keys)}
    assignments_by_key |= {key: (index, low[index]) for index, key in enumerate(minimum_keys)}

    keys_to_action = {}
    for num_keys in range(1, MAX_SIMULTANEOUS_KEYS + 1):
        for pressed_keys in combinations(assignments_by_key, num_keys):
            components = midpoint.copy()
            for key in pressed_keys:
                index, value = assignments_by_key[key]
                components[index] = value
            keys_to_action[pressed_keys] = _create_action(spec, components)
    instructions = (
        f"Each of {maximum_keys!r} maximizes one action component, and each of {minimum_keys!r} minimizes it."
    )
    return KeyBindings(keys_to_action, _create_action(spec, midpoint), instructions)


def _create_action(spec: ActionSpec, components: Any) -> Any:
    # Indexing with () converts a 0-dimensional array to a scalar, and leaves other arrays unchanged.
    return spec.validate(np.reshape(components, spec.shape))[()]
