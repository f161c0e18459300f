"""Changes to the physical parameters of CausalWorld's block and floor, for one episode."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from worldmodel_env.errors import UserError

Interventions = str | Sequence[str] | Mapping[str, Any]
"""One or more names, whose values are sampled, or a mapping from names to values."""


class Variable(NamedTuple):
    """A physical parameter that an intervention can set."""

    sampling_range: tuple[float, float]
    """CausalWorld's range for training, its "space A"."""

    valid_range: tuple[float, float]
    shape: tuple[int, ...] = ()


# A new size rebuilds the block, so it must be applied first.
VARIABLES = {
    "size": Variable(sampling_range=(0.055, 0.075), valid_range=(0.02, 0.1)),
    "mass": Variable(sampling_range=(0.015, 0.045), valid_range=(0.001, 10)),
    "friction": Variable(sampling_range=(0.3, 0.6), valid_range=(0, 10)),
    "colour": Variable(sampling_range=(0.5, 1), valid_range=(0, 1), shape=(3,)),
}
"""The block's side in meters, its mass in kg, the floor's friction coefficient, and the block's RGB color."""


def resolve_interventions(interventions: Interventions, rng: np.random.Generator) -> dict[str, Any]:
    """Validate the given values, and sample the missing ones.

    Args:
        interventions: Keys of VARIABLES, with or without values.
        rng: Samples each missing value uniformly from its variable's `sampling_range`.

    Returns:
        A float, or a list of floats, for each name, in the order of VARIABLES.
    """
    if isinstance(interventions, str):
        interventions = [interventions]
    if not isinstance(interventions, Mapping):
        interventions = dict.fromkeys(interventions)
    for name in interventions:
        if name not in VARIABLES:
            raise UserError(f"There is no intervention {name!r}. Choose from {', '.join(VARIABLES)}.")

    values = {}
    for name, variable in VARIABLES.items():
        if name not in interventions:
            continue
        value = interventions[name]
        if value is None:
            value = rng.uniform(*variable.sampling_range, variable.shape)
        values[name] = _validate_value(name, value)
    return values


def create_stage_intervention(name: str, value: Any) -> dict[str, Any]:
    """Convert an item of `resolve_interventions` to the format of CausalWorld's stage."""
    match name:
        case "size":
            return {"tool_block": {"size": np.full(3, value)}}
        case "mass":
            return {"tool_block": {"mass": value}}
        case "friction":
            return {"floor_friction": value}
        case "colour":
            return {"tool_block": {"color": np.array(value)}}
        case _:
            raise KeyError(name)


def _validate_value(name: str, value: Any) -> float | list[float]:
    variable = VARIABLES[name]
    low, high = variable.valid_range
    array = np.asarray(value)
    is_numeric = array.dtype.kind in "iuf"
    if array.shape != variable.shape or not is_numeric or not ((array >= low) & (array <= high)).all():
        expected = f"{variable.shape[0]} numbers" if variable.shape else "a number"
        raise UserError(f"The intervention {name} is {value!r}. Pass {expected} in [{low}, {high}].")
    return array.astype(float).tolist()
