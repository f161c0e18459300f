"""Inspection of the wrappers around an env."""

from typing import Any

import gymnasium


def list_wrapper_chain(env: gymnasium.Env[Any, Any]) -> list[Any]:
    """Return `env` and every env that it wraps, outermost first. The last is not a Gymnasium wrapper."""
    layers = [env]
    while isinstance(layers[-1], gymnasium.Wrapper):
        layers.append(layers[-1].env)
    return layers


def is_instance_of(value: object, package: str, class_name: str) -> bool:
    """Apply `isinstance` to a class of an optional package, without importing the package.

    Args:
        value: The object to test.
        package: Name of the top-level package that defines the class.
        class_name: Unqualified name of the class.
    """
    for base in type(value).__mro__:
        if base.__name__ == class_name and base.__module__.partition(".")[0] == package:
            return True
    return False
