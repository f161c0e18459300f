"""Planning objectives, which map a batch of imagined rollouts to one cost each."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from worldmodel_env.model import (
    DEFAULT_UNCERTAINTY_PENALTY,
    GOAL_UNCERTAINTY_PENALTY,
    Future,
    Goal,
    WorldModel,
    compute_excess_uncertainty,
)

Objective = Callable[[Future], Tensor]
"""Maps a `Future` to costs of shape (batch,). The rollouts of each env are contiguous in the batch."""

Match = Literal["index", "assignment"]
"""How slots are paired with the slots of a goal."""


@dataclass(frozen=True)
class Reward:
    """The negative discounted return, with an uncertainty penalty and a terminal value."""

    model: WorldModel
    """The model that predicts the rollouts."""
    doubt_penalty: float = DEFAULT_UNCERTAINTY_PENALTY
    """Penalty per unit of epistemic uncertainty above 1, in standard deviations of the recorded rewards."""
    use_value: bool = True
    """Whether to bootstrap with the value head after the last step."""

    def __call__(self, future: Future) -> Tensor:
        """Return the cost of each rollout, shape (batch,)."""
        return -self.model.estimate_return(future, self.doubt_penalty, self.use_value)


@dataclass(frozen=True)
class GoalDistance:
    """The discounted slot distance to a goal, with an uncertainty penalty and a terminal value. It reads no reward."""

    model: WorldModel
    """The model that predicts the rollouts."""
    goal: Goal
    """One goal per env."""
    match: Match = "index"
    """Pair slots by "index", or by the optimal one-to-one "assignment", which makes objects interchangeable."""
    doubt_penalty: float = GOAL_UNCERTAINTY_PENALTY
    """Penalty per unit of epistemic uncertainty above 1, in units of slot distance."""

    def __call__(self, future: Future) -> Tensor:
        """Return the cost of each rollout, shape (batch,)."""
        discount = self.model.card.architecture.discount
        horizon = future.slots.shape[1]
        penalties = self.doubt_penalty * compute_excess_uncertainty(future.doubt)
        total_cost = torch.zeros_like(penalties[:, 0])
        for step_index, slots in enumerate(future.slots.unbind(1)):
            goal = self.align_goal(slots)
            step_cost = goal.compute_distance(slots) + penalties[:, step_index]
            total_cost = total_cost + discount**step_index * step_cost
        final_observation = goal.append_to_observation(future.state.observation)
        terminal_value = self.model.goal_value(final_observation) / (1 - discount)
        return total_cost - discount**horizon * terminal_value

    def align_goal(self, slots: Tensor) -> Goal:
        """Return the goal of each rollout, with its slots permuted to match `slots`.

        Args:
            slots: Shape (envs * rollouts_per_env, slots, dim), with the rollouts of each env contiguous.
        """
        rollouts_per_env = len(slots) // len(self.goal.slots)
        target_slots = self.goal.slots.repeat_interleave(rollouts_per_env, 0)
        mask = self.goal.mask.repeat_interleave(rollouts_per_env, 0)
        if self.match == "index":
            return Goal(target_slots, mask)
        permutations = _match_objects(slots.detach(), Goal(target_slots, mask), self.model.card.num_objects)
        return Goal(target_slots.take_along_dim(permutations[..., None], 1), mask.take_along_dim(permutations, 1))


def _match_objects(slots: Tensor, goal: Goal, num_objects: int) -> Tensor:
    """Return the index of each slot's goal slot, shape (batch, slots), by Hungarian matching of the objects."""
    batch_size, num_slots = slots.shape[:2]
    distances = torch.cdist(slots[:, :num_objects], goal.slots[:, :num_objects])
    cost_matrices = distances * goal.mask[:, None, :num_objects]
    # Proprioception tokens keep their indices.
    permutations = np.tile(np.arange(num_slots), (batch_size, 1))
    permutations[:, :num_objects] = [linear_sum_assignment(matrix)[1] for matrix in cost_matrices.cpu().numpy()]
    return torch.from_numpy(permutations).to(slots.device)
