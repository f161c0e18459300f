"""Planning in a world model: the MPC agent, its optimizers and its objectives."""

from planners.categorical import CategoricalCEM
from planners.cem import CEM
from planners.gradient import Gradient
from planners.icem import ICEM
from planners.mpc import MPC
from planners.mppi import MPPI
from planners.objectives import GoalDistance, Objective, Reward
from planners.optimizer import Optimizer, Unchanged
from planners.registry import create_optimizer

__all__ = [
    "CEM",
    "ICEM",
    "MPC",
    "MPPI",
    "CategoricalCEM",
    "GoalDistance",
    "Gradient",
    "Objective",
    "Optimizer",
    "Reward",
    "Unchanged",
    "create_optimizer",
]
