"""Renames the keys of a JSON object."""

from typing import Any


def rename_keys(values: dict[str, Any], new_names: dict[str, str]) -> dict[str, Any]:
    """Return a copy of `values` in which each key of `new_names` has its new name."""
    return {new_names.get(name, name): value for name, value in values.items()}
