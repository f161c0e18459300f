"""Reads a TOML settings file, and applies its values to a tree of settings classes."""

import tomllib
from dataclasses import is_dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

from pydantic import Tag, TypeAdapter, ValidationError

from worldmodel_env.errors import UserError


def read_settings_file(path: Path) -> dict[str, Any]:
    """Parse the TOML file at `path`."""
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise UserError(f"{path} is not TOML in UTF-8 ({error}). Correct it, or save it in that encoding.") from error


def apply_overrides(settings: Any, overrides: dict[str, Any], prefix: str = "") -> Any:
    """Return a copy of `settings` with the values of a TOML table.

    If a nested table has a `kind` other than that of the current value, its other keys apply to
    the defaults of the selected class.

    Args:
        settings: An instance of a settings class.
        overrides: Values by field name, with a nested table for each nested settings class.
        prefix: The dotted path of `settings` with a trailing dot, for error messages.

    Raises:
        UserError: If a key or a value is invalid.
    """
    field_types = get_type_hints(type(settings))
    annotations = get_type_hints(type(settings), include_extras=True)
    changes = {}
    for name, value in overrides.items():
        key = f"{prefix}{name}"
        if name not in field_types:
            raise UserError(f"there is no setting {key}. Choose from {', '.join(field_types)}.")
        current_value = getattr(settings, name)
        if is_dataclass(current_value):
            changes[name] = _apply_table(current_value, value, annotations[name], key)
        else:
            changes[name] = _validate_type(value, field_types[name], current_value, key)
    try:
        return replace(settings, **changes)
    except UserError as error:
        # The types are valid by now, so each line comes from a constraint and starts with a field name.
        raise UserError(" ".join(f"{prefix}{line}" for line in str(error).splitlines())) from error


def find_variants(annotation: Any) -> dict[str, type]:
    """Return the classes of a union by kind, which is a class's pydantic `Tag` or else its `kind` field.

    The result is empty if `annotation` is not a union.
    """
    if get_origin(annotation) is Annotated:
        annotation = get_args(annotation)[0]
    if get_origin(annotation) is not Union:
        return {}
    variants = {}
    for member in get_args(annotation):
        match get_args(member):
            case (settings_class, Tag(tag=kind)):
                variants[kind] = settings_class
            case _:
                variants[member.kind] = member
    return variants


def _apply_table(settings: Any, table: Any, annotation: Any, key: str) -> Any:
    if not isinstance(table, dict):
        raise UserError(f"{key} is {table!r}. Write it as a table: [{key}].")
    overrides = dict(table)
    variants = find_variants(annotation)
    if variants and "kind" in overrides:
        kind = overrides.pop("kind")
        if not isinstance(kind, str) or kind not in variants:
            raise UserError(f"{key}.kind must be one of {', '.join(variants)}, got {kind!r}.")
        if type(settings) is not variants[kind]:
            settings = variants[kind]()
    return apply_overrides(settings, overrides, f"{key}.")


def _validate_type(value: Any, field_type: Any, example: Any, key: str) -> Any:
    # TOML has no tuples, and strict mode would reject an array for one.
    is_strict = not isinstance(value, list)
    try:
        return TypeAdapter(field_type).validate_python(value, strict=is_strict)
    except ValidationError as error:
        expectation = error.errors()[0]["msg"]
        raise UserError(f"{key} is {value!r}. {expectation}, such as {example!r}.") from error
