"""Policy tasks: the inputs, rewards and terminations that a policy is trained on in imagination."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from worldmodel_env.model import Goal, Trajectories, Transition, WorldModel, compute_excess_uncertainty, sample_rows
from worldmodel_env.training.policy.returns import compute_lambda_returns

MAX_GOAL_STEPS = 25
"""Maximum number of steps from a rollout's start to a hindsight goal."""
HINDSIGHT_PROBABILITY = 0.5
DEFAULT_MASK_FRACTION = 0.75
"""Fraction of the goals that specify exactly the movable objects, as planners do by default."""


class PolicyTask(ABC):
    """The objective of a batch of imagined rollouts.

    Args:
        discount: The discount factor.
        terminal_value: The value of a terminal state, a scalar in the value head's units.
    """

    def __init__(self, discount: float, terminal_value: Tensor) -> None:
        self.discount = discount
        self.terminal_value = terminal_value

    @abstractmethod
    def build_policy_input(self, observation: Tensor) -> Tensor:
        """Map an observation, shape (batch, slots, 2 * dim), to the input of the policy and the value head."""

    @abstractmethod
    def compute_reward(self, transition: Transition) -> Tensor:
        """Return the reward, shape (batch,), including the uncertainty penalty."""

    @abstractmethod
    def get_termination_probabilities(self, transitions: Sequence[Transition]) -> Tensor:
        """Return the probability that each step ends the task, shape (time, batch)."""

    def compute_returns(self, transitions: Sequence[Transition], next_values: Tensor, gae_lambda: float) -> Tensor:
        """Compute a rollout's lambda returns in the value head's units, which are scaled by (1 - discount).

        Args:
            transitions: Consecutive steps.
            next_values: The value estimate of the state after each step, shape (time, batch).
            gae_lambda: The lambda of the return.

        Returns:
            The return from the state before each step, shape (time, batch).
        """
        rewards = torch.stack([self.compute_reward(transition) for transition in transitions])
        return compute_lambda_returns(
            (1 - self.discount) * rewards,
            next_values,
            self.get_termination_probabilities(transitions),
            self.terminal_value,
            self.discount,
            gae_lambda,
        )


TaskSampler = Callable[[Tensor], PolicyTask]
"""Maps the trajectory rows at which rollouts start, shape (batch,), to their task."""


class RewardTask(PolicyTask):
    """Maximize the standardized predicted reward.

    Args:
        model: The world model.
        uncertainty_penalty: Penalty per unit of excess uncertainty, in standard deviations of the reward.
    """

    def __init__(self, model: WorldModel, uncertainty_penalty: float) -> None:
        # A terminal state has a reward of 0 forever, which is not 0 after standardization.
        super().__init__(model.card.architecture.discount, -model.reward_mean / model.reward_scale)
        self.model = model
        self.uncertainty_penalty = uncertainty_penalty

    def build_policy_input(self, observation: Tensor) -> Tensor:
        """Return `observation` unchanged."""
        return observation

    def compute_reward(self, transition: Transition) -> Tensor:
        """Return the standardized reward of `transition` with the uncertainty penalty, shape (batch,)."""
        reward = self.model.penalize_reward(transition, self.uncertainty_penalty)
        return (reward - self.model.reward_mean) / self.model.reward_scale

    def get_termination_probabilities(self, transitions: Sequence[Transition]) -> Tensor:
        """Return the predicted termination probabilities of `transitions`, shape (time, batch)."""
        return torch.stack([transition.terminated for transition in transitions])


class GoalTask(PolicyTask):
    """Minimize the slot distance to a goal. The env's rewards and terminations are ignored.

    Args:
        goal: One goal per rollout.
        discount: The discount factor.
        uncertainty_penalty: Penalty per unit of excess uncertainty, in units of slot distance.
    """

    def __init__(self, goal: Goal, discount: float, uncertainty_penalty: float) -> None:
        super().__init__(discount, goal.slots.new_zeros(()))
        self.goal = goal
        self.uncertainty_penalty = uncertainty_penalty

    def build_policy_input(self, observation: Tensor) -> Tensor:
        """Append the goal features to `observation`."""
        return self.goal.append_to_observation(observation)

    def compute_reward(self, transition: Transition) -> Tensor:
        """Return the negative goal distance of `transition` minus the uncertainty penalty, shape (batch,)."""
        distance = self.goal.compute_distance(transition.state.slots)
        return -distance - self.uncertainty_penalty * compute_excess_uncertainty(transition.doubt)

    def get_termination_probabilities(self, transitions: Sequence[Transition]) -> Tensor:
        """Return zeros, shape (time, batch), because a goal task never terminates."""
        return self.goal.slots.new_zeros(len(transitions), len(self.goal.slots))


def create_reward_task_sampler(model: WorldModel, uncertainty_penalty: float) -> TaskSampler:
    """Return a sampler that gives every rollout the same `RewardTask`."""
    return lambda _start_rows: RewardTask(model, uncertainty_penalty)


def create_goal_task_sampler(model: WorldModel, trajectories: Trajectories, uncertainty_penalty: float) -> TaskSampler:
    """Return a sampler of `GoalTask`s whose goals are frames of `trajectories`."""
    movable_indices = model.movable
    valid_rows = trajectories.has_valid_frame.nonzero()[:, 0]

    def sample_task(start_rows: Tensor) -> PolicyTask:
        batch_size = len(start_rows)
        offsets = torch.randint(1, MAX_GOAL_STEPS + 1, (batch_size,)).to(start_rows.device)
        hindsight_rows = start_rows + offsets.minimum(trajectories.steps_remaining[start_rows])
        # The other goals come from any episode, so that continuing the current motion is not enough.
        is_hindsight = torch.rand(batch_size).to(start_rows.device) < HINDSIGHT_PROBABILITY
        goal_rows = torch.where(is_hindsight, hindsight_rows, sample_rows(valid_rows, batch_size))
        goal = Goal(trajectories.slots[goal_rows], _sample_goal_masks(model, movable_indices, batch_size))
        return GoalTask(goal, model.card.architecture.discount, uncertainty_penalty)

    return sample_task


def _sample_goal_masks(model: WorldModel, movable_indices: list[int], batch_size: int) -> Tensor:
    """Return float masks, shape (batch, slots). They exclude proprioception, which a goal image does not show."""
    num_objects = model.card.num_objects
    scores = torch.rand(batch_size, num_objects)
    # Thresholds in [-0.6, 1.4) give subsets of every size. The lowest score is always included.
    thresholds = 2 * torch.rand(batch_size, 1) - 0.6
    masks = (scores == scores.amin(1, keepdim=True)) | (scores < thresholds)
    default_mask = torch.tensor([index in movable_indices for index in range(num_objects)])
    masks[: round(DEFAULT_MASK_FRACTION * batch_size)] = default_mask
    num_proprio_tokens = model.card.sizes.slots - num_objects
    return functional.pad(masks.float(), (0, num_proprio_tokens)).to(model.device)
