"""Turns MPC's plans, which are corrections to a prior policy, into actions and rollouts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from planners.objectives import GoalDistance
from worldmodel_env.model import Future, State, Transition, WorldModel

Prior = Literal["actor", "cloned", "none"]
StepFunction = Callable[[State, Tensor], Transition]

DISCRETE_CORRECTION_WEIGHT = 2
"""Any weight above 1 makes a one-hot correction override the prior's one-hot action."""


@dataclass(frozen=True)
class ResidualPolicy:
    """A closed-loop prior policy plus open-loop corrections."""

    model: WorldModel
    prior: Prior
    goal_distance: GoalDistance | None
    """If given, the "actor" prior is the goal-conditioned policy, with these goals."""

    def select_action(self, state: State, correction: Tensor) -> Tensor:
        """Apply `correction` to the prior's action. It and the result are encoded, shape (batch, action_size)."""
        prior_action = self._compute_prior_action(state)
        if self.model.card.actions.is_discrete:
            return self.model.action_codec.argmax_one_hot(DISCRETE_CORRECTION_WEIGHT * correction + prior_action)
        return (prior_action + correction).clamp(-1, 1)

    def rollout(self, state: State, plans: Tensor, step: StepFunction) -> Future:
        """Predict the result of `plans`, shape (batch, horizon, action_size), with the function `step`."""
        transitions = []
        for correction in plans.unbind(1):
            transition = step(state, self.select_action(state, correction))
            transitions.append(transition)
            state = transition.state
        return Future.from_transitions(transitions)

    def _compute_prior_action(self, state: State) -> Tensor:
        if self.prior == "none":
            zero_action = torch.zeros_like(state.action)
            if self.model.card.actions.is_discrete:
                return self.model.action_codec.argmax_one_hot(zero_action)
            return zero_action
        if self.prior == "cloned":
            return self.model.cloned_policy(state.observation)
        if self.goal_distance is None:
            return self.model.actor(state.observation)
        goal = self.goal_distance.align_goal(state.slots)
        return self.model.goal_policy(goal.append_to_observation(state.observation))
