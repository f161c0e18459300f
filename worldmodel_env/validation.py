"""The decorator and the constrained field types of every settings class."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import field, fields, is_dataclass
from functools import wraps
from numbers import Integral, Real
from typing import Annotated, Any, dataclass_transform

import pydantic
from pydantic import BeforeValidator, ConfigDict, ValidationInfo

from worldmodel_env.errors import UserError

MAX_DIMENSION = 4096
"""Upper bound of every integer in a model's architecture."""
SHARDED = "sharded"
"""`Annotated` marker of a batch size that distributed training divides between its processes."""

_ARE_CONSTRAINTS_ENABLED = ContextVar("are_constraints_enabled", default=True)


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(field,))
def validated_dataclass[Settings](cls: type[Settings]) -> type[Settings]:
    """Make `cls` a frozen, keyword-only dataclass that validates its fields.

    Its constructor, and therefore `dataclasses.replace`, raises a UserError with a line per invalid field.
    """
    return _add_validation(cls, kw_only=True)


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def validated_positional_dataclass[Settings](cls: type[Settings]) -> type[Settings]:
    """Apply `validated_dataclass`, but also accept positional arguments."""
    return _add_validation(cls, kw_only=False)


def _add_validation[Settings](cls: type[Settings], kw_only: bool) -> type[Settings]:
    pydantic.dataclasses.dataclass(cls, frozen=True, kw_only=kw_only, config=ConfigDict(extra="forbid"))
    validating_init = cls.__init__

    @wraps(validating_init)
    def initialize(self: Settings, /, *args: Any, **kwargs: Any) -> None:
        try:
            validating_init(self, *args, **kwargs)
        except pydantic.ValidationError as error:
            raise UserError("\n".join(map(_describe_error, error.errors()))) from None

    cls.__init__ = initialize  # type: ignore[method-assign,assignment]
    return cls


def _describe_error(details: Mapping[str, Any]) -> str:
    if details["type"] == "value_error":
        return str(details["ctx"]["error"])
    field_path = ".".join(map(str, details["loc"]))
    if details["type"] == "missing":
        return f"{field_path} is required."
    return f"{field_path} is {details['input']!r}. {details['msg']}."


@contextmanager
def disable_constraints() -> Iterator[None]:
    """Skip range and consistency checks, but not type checks, of settings created in this context."""
    token = _ARE_CONSTRAINTS_ENABLED.set(False)
    try:
        yield
    finally:
        _ARE_CONSTRAINTS_ENABLED.reset(token)


def check_constraint(is_satisfied: bool, message: str) -> None:
    """Raise UserError unless a constraint on settings is satisfied or constraints are disabled.

    Args:
        is_satisfied: The value of the constraint.
        message: It starts with a field name, to which the reader of a settings file prepends the table's key.
    """
    if not is_satisfied and _ARE_CONSTRAINTS_ENABLED.get():
        raise UserError(message)


def check_positive_integer(name: str, value: Any) -> None:
    """Raise UserError unless the argument `name` is an integer of at least 1."""
    if not isinstance(value, Integral) or int(value) < 1:
        raise UserError(f"{name} must be an integer of at least 1, got {value!r}.")


def check_attention_heads(width: int, num_heads: int, field_name: str = "num_heads") -> None:
    """Raise UserError unless `width` channels split evenly into `num_heads`, the value of `field_name`."""
    check_constraint(
        num_heads > 0 and width % num_heads == 0,
        f"width must be a multiple of {field_name}, got width={width} and {field_name}={num_heads}.",
    )


def check_dimensions(settings: Any) -> None:
    """Raise UserError unless every integer in the nested dataclass `settings` is in [0, MAX_DIMENSION]."""
    for settings_field in fields(settings):
        value = getattr(settings, settings_field.name)
        if is_dataclass(value):
            check_dimensions(value)
        elif isinstance(value, int) and not 0 <= value <= MAX_DIMENSION:
            raise UserError(f"{settings_field.name} is {value}. Set it to an integer from 0 to {MAX_DIMENSION}.")


def _constrain_number(number_type: type, description: str, is_in_range: Callable[[Any], bool]) -> BeforeValidator:
    # It runs before pydantic's coercion, which would accept True and "3".
    def validate_number(value: Any, info: ValidationInfo) -> Any:
        is_number = isinstance(value, number_type) and not isinstance(value, bool)
        message = f"{info.field_name} must be {description}, got {value!r}."
        check_constraint(is_number and is_in_range(value), message)
        return value

    return BeforeValidator(validate_number)


def constrain_integer(minimum: int, maximum: float = math.inf) -> BeforeValidator:
    """Return `Annotated` metadata for an integer from `minimum` to `maximum`, inclusive."""
    bounds = f"of {minimum} or more" if maximum == math.inf else f"from {minimum} to {maximum}"
    return _constrain_number(Integral, f"an integer {bounds}", lambda value: minimum <= value <= maximum)


def constrain_float(description: str, is_in_range: Callable[[float], bool]) -> BeforeValidator:
    """Return `Annotated` metadata for a finite number in a range.

    Args:
        description: The range as it appears in the error message, such as "in [0, 1]".
        is_in_range: Tests a finite value.
    """

    def is_valid(value: float) -> bool:
        return math.isfinite(value) and is_in_range(value)

    return _constrain_number(Real, f"a finite number {description}", is_valid)


PositiveInt = Annotated[int, constrain_integer(1)]
BatchSize = Annotated[PositiveInt, SHARDED]
NonNegativeInt = Annotated[int, constrain_integer(0)]
IntAtLeastTwo = Annotated[int, constrain_integer(2)]
Dimension = Annotated[int, constrain_integer(1, MAX_DIMENSION)]
"""A width, depth or other dimension of a network."""
DimensionOrZero = Annotated[int, constrain_integer(0, MAX_DIMENSION)]
"""A dimension of a module that 0 disables."""
PositiveFloat = Annotated[float, constrain_float("above 0", lambda value: value > 0)]
NonNegativeFloat = Annotated[float, constrain_float("of 0 or more", lambda value: value >= 0)]
Fraction = Annotated[float, constrain_float("in [0, 1]", lambda value: 0 <= value <= 1)]
PositiveFraction = Annotated[float, constrain_float("in (0, 1]", lambda value: 0 < value <= 1)]
ProperFraction = Annotated[float, constrain_float("in [0, 1)", lambda value: 0 <= value < 1)]
