"""The observation space of a model, and the serializable form of its action space."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from worldmodel_env.errors import UserError

ActionKind = Literal["Box", "IntegerBox", "Discrete", "MultiDiscrete", "MultiBinary"]
SLOT_LIMIT = 10.0
"""Bound of normalized slot values, which keeps observations and rollouts finite."""
MAX_ACTION_SIZE = 1024
"""Maximum length of an encoded action vector."""


# Saved SB3 agents pickle this class by its module path, with its `fingerprint` attribute.
class SlotSpace(spaces.Box):
    """A Box of slot observations that also compares the fingerprint of their encoder.

    SB3 compares spaces when it loads an agent, so it rejects one that was trained on another encoder's slots.

    Args:
        limit: Values lie in [-limit, limit].
        shape: (num_slots, num_features).
        fingerprint: Identifies the perception that computes the slots.
    """

    def __init__(self, limit: float, shape: tuple[int, ...], fingerprint: str) -> None:
        super().__init__(-limit, limit, shape, np.float32)
        self.fingerprint = fingerprint

    def __eq__(self, other: Any) -> bool:
        # A plain Box has no fingerprint, and is compared by its bounds alone.
        other_fingerprint = getattr(other, "fingerprint", self.fingerprint)
        return super().__eq__(other) and other_fingerprint == self.fingerprint

    def __repr__(self) -> str:
        return f"{super().__repr__()} of slots from the perception {self.fingerprint}"


@dataclass(frozen=True)
class ActionSpec:
    """A serializable description of an action space."""

    shape: tuple[int, ...]
    """Shape of a single action."""
    low: tuple[float, ...]
    """Inclusive lower bound of each component, flattened."""
    high: tuple[float, ...]
    """Inclusive upper bound of each component, flattened."""
    kind: ActionKind = "Box"
    """Name of the Gymnasium space. "IntegerBox" is a Box with an integer dtype."""

    def __post_init__(self) -> None:
        if not 0 < self.size <= MAX_ACTION_SIZE:
            raise UserError(
                f"The {self.kind} action space has {self.size} values or choices. "
                f"Wrap the env so that it has from 1 to {MAX_ACTION_SIZE}."
            )

    @classmethod
    def from_space(cls, space: spaces.Space[Any]) -> ActionSpec:
        """Describe a Gymnasium action space.

        Args:
            space: Discrete, MultiDiscrete, MultiBinary, or a Box with finite bounds.

        Raises:
            UserError: If the space has another type, is unbounded or is too large.
        """
        if isinstance(space, spaces.Discrete):
            return cls.from_bounds(space.start, space.start + space.n - 1, "Discrete")
        if isinstance(space, spaces.MultiDiscrete):
            return cls.from_bounds(space.start, space.start + space.nvec - 1, "MultiDiscrete")
        if isinstance(space, spaces.MultiBinary):
            return cls.from_bounds(np.zeros(space.shape), np.ones(space.shape), "MultiBinary")
        if not isinstance(space, spaces.Box) or not space.is_bounded():
            raise UserError(
                f"The action space {space} is not supported. Wrap the env so that its actions are Discrete, "
                "MultiDiscrete, MultiBinary, or a Box with finite bounds."
            )
        if space.low.dtype.kind != "f":
            return cls.from_bounds(space.low, space.high, "IntegerBox")
        low = _round_inward_to_float32(space.low, space.high)
        high = _round_inward_to_float32(space.high, space.low)
        return cls.from_bounds(low, high, "Box")

    @classmethod
    def from_bounds(cls, low: Any, high: Any, kind: ActionKind) -> ActionSpec:
        """Describe an action space by its inclusive bounds, which have the shape of an action."""
        return cls(np.shape(low), _flatten_to_floats(low), _flatten_to_floats(high), kind)

    @staticmethod
    def merge(specs: Sequence[ActionSpec]) -> ActionSpec | None:
        """Return the smallest spec that contains all `specs`, or None if they differ in kind or shape."""
        if len({(spec.kind, spec.shape) for spec in specs}) > 1:
            return None
        low = np.min([spec.low for spec in specs], axis=0)
        high = np.max([spec.high for spec in specs], axis=0)
        return replace(specs[0], low=_flatten_to_floats(low), high=_flatten_to_floats(high))

    @property
    def is_discrete(self) -> bool:
        """Whether the components are categorical. Those of an integer Box are ordinal."""
        return not self.kind.endswith("Box")

    @property
    def num_choices(self) -> tuple[int, ...]:
        """Number of categories of each component. Empty for a Box."""
        if not self.is_discrete:
            return ()
        return tuple(int(high - low) + 1 for low, high in zip(self.low, self.high, strict=True))

    @property
    def size(self) -> int:
        """Length of an encoded action: per component, a scalar or a padded one-hot vector."""
        return len(self.low) * max(self.num_choices, default=1)

    @cached_property
    def bounds(self) -> np.ndarray:
        """Lower and upper bounds, shape (2, *shape), with the dtype of an action."""
        dtype = {"Box": np.float32, "MultiBinary": np.int8}.get(self.kind, np.int64)
        return np.array([self.low, self.high], dtype).reshape(2, *self.shape)

    @cached_property
    def _bound_arrays(self) -> tuple[np.ndarray, np.ndarray]:
        # The ellipsis keeps the bounds of a scalar action as 0-dimensional arrays.
        return self.bounds[0, ...], self.bounds[1, ...]

    def to_space(self) -> spaces.Space[Any]:
        """Create the Gymnasium space."""
        low, high = self._bound_arrays
        if self.kind == "Discrete":
            return spaces.Discrete(self.num_choices[0], start=int(low))
        if self.kind == "MultiDiscrete":
            return spaces.MultiDiscrete(high - low + 1, start=low)
        if self.kind == "MultiBinary":
            return spaces.MultiBinary(self.shape[0] if len(self.shape) == 1 else self.shape)
        return spaces.Box(low, high, dtype=low.dtype.type)

    def validate(self, action: Any, batch_shape: tuple[int, ...] = ()) -> np.ndarray:
        """Convert a user's actions to a new array inside the space. Box actions are clipped.

        Args:
            action: Array-like of shape (*batch_shape, *shape).
            batch_shape: The expected leading dimensions.

        Raises:
            UserError: If the shape is wrong, a value is not finite, or a discrete value is invalid.
        """
        array = np.asarray(action)
        low, high = self._bound_arrays
        expected_shape = batch_shape + self.shape
        if array.shape != expected_shape or array.dtype.kind not in "biuf":
            raise UserError(
                f"The action has shape {array.shape} and dtype {array.dtype}. "
                f"Pass numbers of shape {expected_shape}, as action_space.sample() returns."
            )
        if not np.isfinite(array).all():
            raise UserError(
                f"The action contains NaN or infinity: {array}. Pass finite numbers; if an agent selected it, "
                "check whether its training diverged."
            )
        if self.is_discrete:
            is_invalid = (array < low) | (array > high) | (array % 1 != 0)
            if is_invalid.any():
                raise UserError(
                    f"The action {array[is_invalid][0]} is not a choice of the {self.kind} space. "
                    f"Pass integers from {low} to {high}."
                )
        # On small arrays, this is faster than np.clip.
        clipped = np.minimum(np.maximum(array, low), high)
        if self.kind == "IntegerBox":
            clipped = clipped.round()
        return np.array(clipped, low.dtype)


NO_ACTIONS = ActionSpec((), (0.0,), (0.0,), "Discrete")
"""The action space of a model that was trained on video without actions: a single no-op."""


def _flatten_to_floats(values: Any) -> tuple[float, ...]:
    return tuple(np.ravel(values).astype(float).tolist())


def _round_inward_to_float32(bound: np.ndarray, opposite_bound: np.ndarray) -> np.ndarray:
    """Round `bound` toward `opposite_bound`, so that a float64 space contains the result."""
    rounded = _saturate_to_float32(bound)
    is_outside = np.where(bound < opposite_bound, rounded < bound, rounded > bound)
    return np.where(is_outside, np.nextafter(rounded, _saturate_to_float32(opposite_bound)), rounded)


def _saturate_to_float32(values: np.ndarray) -> np.ndarray:
    max_value = float(np.finfo(np.float32).max)
    return np.asarray(np.clip(values.astype(float), -max_value, max_value), np.float32)
