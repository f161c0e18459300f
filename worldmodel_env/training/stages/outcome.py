"""Trains the outcome head, which predicts reward, termination and success from recorded slots."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from worldmodel_env.model import Trajectories, WorldModel
from worldmodel_env.training.optimization import run_optimization
from worldmodel_env.training.prioritized_sampling import PrioritizedSampler
from worldmodel_env.validation import (
    BatchSize,
    Fraction,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    validated_dataclass,
)

CHARBONNIER_EPSILON = 0.01
"""Added to the squared error under the square root, which makes the L1 loss smooth."""


@validated_dataclass
class OutcomeTrainingSettings:
    """Training of the head that predicts reward, termination and success."""

    num_steps: PositiveInt = 6000
    """Number of gradient steps."""
    batch_size: BatchSize = 256
    """Number of transitions per gradient step."""
    learning_rate: PositiveFloat = 4e-3
    """Peak learning rate."""
    weight_decay: NonNegativeFloat = 0.1
    """AdamW's weight decay."""
    flag_weight: NonNegativeFloat = 0.05
    """Loss weight of the termination and success cross-entropies, relative to the reward loss."""
    predicts_median: bool = False
    """Use a smooth L1 reward loss. The median is robust to occlusions, but it is 0 for a sparse reward."""
    prioritized_fraction: Fraction = 0.0
    """Fraction of each batch that is sampled by its most recent error. Use it only in deterministic envs."""
    group_lasso_weight: NonNegativeFloat = 0.0
    """Weight of a group lasso on the inputs. It removes spurious correlates of reward, which agents would exploit."""


def train_outcome(model: WorldModel, trajectories: Trajectories, settings: OutcomeTrainingSettings) -> float:
    """Train `model.outcome` on the transitions of `trajectories`, and return the final loss."""
    sampler = PrioritizedSampler(trajectories.get_transition_rows(), settings.prioritized_fraction)

    def compute_loss() -> Tensor:
        rows = sampler.sample_batch(settings.batch_size)
        observations, actions = _gather_inputs(model, trajectories, rows)
        outcome = model.outcome(observations, actions)

        target_rewards = (trajectories.rewards[rows] - model.reward_mean) / model.reward_scale
        reward_losses = (outcome.reward - target_rewards).square()
        if settings.predicts_median:
            reward_losses = (reward_losses + CHARBONNIER_EPSILON).sqrt()
        sampler.update_priorities(rows, reward_losses.sqrt())

        terminated = trajectories.terminated[rows].float()
        termination_loss = binary_cross_entropy_with_logits(outcome.terminated_logit, terminated)
        success_loss = binary_cross_entropy_with_logits(outcome.success_logit, trajectories.success[rows].float())
        loss = reward_losses.mean() + settings.flag_weight * (termination_loss + success_loss)
        if settings.group_lasso_weight > 0:
            loss = loss + settings.group_lasso_weight * model.outcome.compute_group_lasso()
        return loss

    return run_optimization(
        "outcome head", model.outcome, compute_loss, settings.num_steps, settings.learning_rate, settings.weight_decay
    )


def _gather_inputs(model: WorldModel, trajectories: Trajectories, rows: Tensor) -> tuple[Tensor, Tensor]:
    """Return the observations and actions that `WorldModel.step` would pass to the head for these transitions."""
    actions = trajectories.actions[rows]
    if model.card.architecture.outcome_input == "current_observation":
        has_previous_action = trajectories.step_index[rows, None] > 0
        previous_actions = torch.where(has_previous_action, trajectories.actions[rows - 1], 0.0)
        return model.gather_observations(trajectories, rows), torch.cat([previous_actions, actions], -1)
    # If the env rendered no valid frame after a step, the frame before the step is used.
    observation_rows = torch.where(trajectories.has_valid_frame[rows + 1], rows + 1, rows)
    return model.gather_observations(trajectories, observation_rows), actions
