"""Errors that the user can correct. The command line prints them without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager

from gymnasium.error import DependencyNotInstalled


class WorldModelError(Exception):
    """Base class of the errors whose message names a cause and a remedy."""


class UserError(WorldModelError, ValueError):
    """An argument, a file or an env is invalid."""


class DivergenceError(WorldModelError, FloatingPointError):
    """A training loss or its gradient is not finite."""


class MissingDependencyError(WorldModelError, ImportError, DependencyNotInstalled):
    """An optional package or a system library is not installed."""


@contextmanager
def require_dependency(feature: str, install_command: str) -> Iterator[None]:
    """Convert an ImportError in the body to a MissingDependencyError.

    Args:
        feature: What needs the dependency, as the subject of a sentence.
        install_command: The shell command that installs it.
    """
    try:
        yield
    except MissingDependencyError:
        raise
    except ImportError as error:
        raise MissingDependencyError(
            f"{feature} requires a package that is not installed ({error}). Install it with: {install_command}"
        ) from error
