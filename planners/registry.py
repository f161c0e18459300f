"""The built-in optimizers, by the names that `--planner` accepts."""

from planners.categorical import CategoricalCEM
from planners.cem import CEM
from planners.gradient import Gradient
from planners.icem import ICEM
from planners.mppi import MPPI
from planners.optimizer import Optimizer, Unchanged
from worldmodel_env.errors import UserError
from worldmodel_env.spaces import ActionSpec

OPTIMIZERS: dict[str, type[Optimizer]] = {
    "cem": CEM,
    "icem": ICEM,
    "mppi": MPPI,
    "gradient": Gradient,
    "categorical": CategoricalCEM,
    "none": Unchanged,
}
CONTINUOUS_OPTIMIZERS = (CEM, ICEM, MPPI, Gradient)
DISCRETE_OPTIMIZERS = (CategoricalCEM,)


def create_optimizer(name: str) -> Optimizer:
    """Create an optimizer with its default settings.

    Args:
        name: "cem", "icem", "mppi", "gradient", "categorical" or "none".
    """
    if name not in OPTIMIZERS:
        raise UserError(f"There is no planner {name!r}. Choose one of {', '.join(OPTIMIZERS)}.")
    return OPTIMIZERS[name]()


def resolve_optimizer(optimizer: Optimizer | None, action_spec: ActionSpec) -> Optimizer:
    """Return `optimizer`, or the default for `action_spec`. Raise UserError if it does not support those actions."""
    if optimizer is None:
        return CategoricalCEM() if action_spec.is_discrete else CEM()
    unsupported_types = CONTINUOUS_OPTIMIZERS if action_spec.is_discrete else DISCRETE_OPTIMIZERS
    if isinstance(optimizer, unsupported_types):
        raise UserError(
            f"{type(optimizer).__name__} cannot plan in {action_spec.to_space()}. "
            "Use CategoricalCEM for discrete actions, and any other optimizer for continuous actions."
        )
    return optimizer
