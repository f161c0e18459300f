"""Types and checks of command arguments.

Each type is text on the command line, and may accept more from Python. `--help` imports this module, so it imports
neither NumPy nor torch.
"""

from collections.abc import Collection
from numbers import Integral
from typing import TYPE_CHECKING, NoReturn

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from pathlib import Path
    from typing import Any

    from stable_baselines3.common.base_class import BaseAlgorithm

    from collectors.env_factory import EnvKwargs, EnvSource
    from planners import Optimizer
    from worldmodel_env import Dynamics, WorldModel
    from worldmodel_env.dynamics import DynamicsSettings
    from worldmodel_env.training.presets import Preset

    type Env = EnvSource
    type Kwargs = EnvKwargs
    type PathLike = str | Path
    type Paths = PathLike | Sequence[PathLike]
    type Model = str | Path | WorldModel
    type PolicyChoice = str | Callable[[Any], Any] | BaseAlgorithm
    type PresetChoice = str | Path | Preset
    type DynamicsChoice = str | DynamicsSettings | type[Dynamics]
    type PlannerChoice = str | Optimizer
else:
    # tyro builds the parser from these run-time types.
    Env = str
    Kwargs = str
    PathLike = str
    Paths = tuple[str, ...]
    Model = str
    PolicyChoice = str
    PresetChoice = str
    DynamicsChoice = str
    PlannerChoice = str

EVALUATION_SEED = 1_000_000
"""Equal to `worldmodel_env.worlds.EVALUATION_SEED`, whose import would load NumPy."""
MAX_SEED = 2**63 - 1


def check_positive(**arguments: int | None) -> None:
    """Raise UserError unless each keyword argument is None or an integer of 1 or more."""
    for name, value in arguments.items():
        if value is not None and not (_is_integer(value) and value >= 1):
            _reject_argument(name, value, "Pass an integer of 1 or more.")


def check_non_negative(name: str, value: int) -> None:
    """Raise UserError unless `value`, the argument `name`, is an integer of 0 or more."""
    if not (_is_integer(value) and value >= 0):
        _reject_argument(name, value, "Pass an integer of 0 or more.")


def check_seed(name: str, seed: int, max_seed: int = MAX_SEED) -> None:
    """Raise UserError unless `seed`, the argument `name`, is an integer from 0 to `max_seed`."""
    if not (_is_integer(seed) and 0 <= seed <= max_seed):
        _reject_argument(name, seed, f"Pass an integer of 0 or more, up to {max_seed}.")


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Raise UserError unless `value`, the argument `name`, is in `choices`."""
    # A tuple, unlike a dict or a set, can be searched for an unhashable value.
    if value not in tuple(choices):
        _reject_argument(name, value, f"Choose one of {', '.join(map(str, choices))}.")


def create_seed_range(first_seed: int, num_episodes: int) -> range:
    """Validate a command's `seed` and `episodes` arguments, and return one seed per episode."""
    check_positive(episodes=num_episodes)
    check_seed("seed", first_seed)
    return range(first_seed, first_seed + num_episodes)


def _is_integer(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def _reject_argument(name: str, value: object, remedy: str) -> NoReturn:
    # Deferred, because importing worldmodel_env loads NumPy.
    from worldmodel_env.errors import UserError

    raise UserError(f"{name} is {value!r}. {remedy}")
