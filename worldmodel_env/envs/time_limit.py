"""Resolves an env's time limit from its keyword argument and Gymnasium's `max_episode_steps`."""

import inspect
from collections.abc import MutableMapping
from typing import Any

import gymnasium

from worldmodel_env.errors import UserError
from worldmodel_env.validation import check_positive_integer

NO_TIME_LIMIT = -1
"""The value of `max_episode_steps` with which Gymnasium disables truncation."""


def merge_time_limits(keyword: str, value: int | None, max_episode_steps: int | None) -> int | None:
    """Return the time limit that the user requested, or None if both arguments are None.

    Args:
        keyword: Name of the env's own argument, such as "horizon", for error messages.
        value: That argument's value, in steps.
        max_episode_steps: Gymnasium's argument, in steps, or NO_TIME_LIMIT.
    """
    if max_episode_steps not in (None, NO_TIME_LIMIT):
        check_positive_integer("max_episode_steps", max_episode_steps)
    if value is None:
        return max_episode_steps
    check_positive_integer(keyword, value)
    if max_episode_steps is not None and 0 < max_episode_steps < value:
        raise UserError(
            f"{keyword}={value} exceeds max_episode_steps={max_episode_steps}. Pass max_episode_steps={value} alone."
        )
    return int(value)


class MakeCall:
    """The `gymnasium.make` call that is constructing an env. Create it in the env's `__init__`.

    `make` passes no time limit to an entry point and takes its default from the registry, whereas the default of
    Imagined-v0 and Real-v0 depends on `model=`. It applies `TimeLimit` after the entry point returns, so the env
    reads and sets that call's `max_episode_steps` argument through the frame's locals (PEP 667).
    """

    def __init__(self) -> None:
        frame = inspect.currentframe()
        while frame is not None and frame.f_code.co_name == "__init__":
            frame = frame.f_back
        self._locals: MutableMapping[str, Any] = {}
        if frame is not None and frame.f_code is gymnasium.make.__code__:
            self._locals = frame.f_locals

    def get_time_limit(self, keyword: str, value: int | None) -> int | None:
        """Return the limit that `merge_time_limits` gives, else the registered one, else None."""
        time_limit = merge_time_limits(keyword, value, self._locals.get("max_episode_steps"))
        if time_limit is None and self._locals:
            return self._locals["env_spec"].max_episode_steps
        return time_limit

    def set_time_limit(self, time_limit: int) -> None:
        """Set the limit of the `TimeLimit` wrapper, and therefore `spec.max_episode_steps`."""
        self._locals["max_episode_steps"] = int(time_limit)
