"""Trains the dynamics with a robust multi-step loss on slots and rewards."""

from typing import Annotated

import torch
from torch import Tensor
from torch.nn import functional

from worldmodel_env.model import Trajectories, WorldModel, sample_rows
from worldmodel_env.training.optimization import run_optimization
from worldmodel_env.training.prioritized_sampling import PrioritizedSampler
from worldmodel_env.training.stages.object_types import find_passive_objects
from worldmodel_env.training.stages.squared_error import SquaredError, train_with_squared_error
from worldmodel_env.validation import (
    SHARDED,
    BatchSize,
    Fraction,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    check_constraint,
    validated_dataclass,
)


@validated_dataclass
class DynamicsTrainingSettings:
    """Dynamics training with a Huber loss on the slots and rewards of multi-step rollouts."""

    num_steps: PositiveInt = 5000
    """Number of gradient steps."""
    batch_size: BatchSize = 128
    """Number of recorded rollouts per gradient step."""
    sequence_length: PositiveInt = 4
    """Number of steps per rollout. A random prefix of up to half of them uses teacher forcing."""
    learning_rate: PositiveFloat = 8e-3
    """Peak learning rate."""
    weight_decay: NonNegativeFloat = 0.1
    """AdamW's weight decay."""
    huber_delta: NonNegativeFloat = 0.02
    """The error, in normalized units, at which the loss changes from quadratic to linear."""
    error_scale: PositiveFloat = 0.03
    """A slot feature's loss is log(1 + mean error / error_scale), so predictable features get larger gradients."""
    reward_weight: NonNegativeFloat = 1.0
    """Loss weight of the reward that the frozen outcome head predicts from the predicted slots."""
    skips_first_step: bool = False
    """Exclude a rollout's first step, whose velocities are unknown, from the loss unless it starts an episode."""
    weights_by_std: bool = False
    """Weight each slot feature by its standard deviation, so that noise in static slots does not dominate."""
    prioritized_fraction: Fraction = 0.0
    """Fraction of each batch that is sampled by its most recent error. Use it only in deterministic envs."""
    input_noise_std: NonNegativeFloat = 0.0
    """Maximum standard deviation of a constant offset on the input slots of a third of the rollouts."""
    num_distractors: Annotated[NonNegativeInt, SHARDED] = 48
    """Number of extra rollouts per batch in which a passive object is replaced by a stationary random one."""
    distractor_weight: NonNegativeFloat = 0.5
    """Loss weight of the distractor slot, relative to 1.0 for a recorded transition."""

    def __post_init__(self) -> None:
        check_constraint(
            self.sequence_length >= 2 or not self.skips_first_step,
            f"skips_first_step=True requires a sequence_length of 2 or more, got {self.sequence_length}.",
        )


def train_dynamics(
    model: WorldModel, trajectories: Trajectories, settings: DynamicsTrainingSettings | SquaredError
) -> None:
    """Train `model.dynamics` in place, unless it has no parameters.

    Args:
        model: The world model. Its outcome head must be trained already, because the reward loss uses it.
        trajectories: The training data.
        settings: The hyperparameters. Their type selects the loss.
    """
    if not list(model.dynamics.parameters()):
        return
    if isinstance(settings, SquaredError):
        train_with_squared_error(model, trajectories, settings)
        return
    objective = _RolloutObjective(model, trajectories, settings)
    run_optimization(
        "dynamics",
        model.dynamics,
        objective.compute_loss,
        settings.num_steps,
        settings.learning_rate,
        settings.weight_decay,
    )


class _RolloutObjective:
    """Tensors are time-major. The batch axis holds the recorded rollouts, followed by the distractor rollouts."""

    def __init__(self, model: WorldModel, trajectories: Trajectories, settings: DynamicsTrainingSettings) -> None:
        self.model = model
        self.trajectories = trajectories
        self.settings = settings
        self.transition_rows = trajectories.get_transition_rows()
        self.sampler = PrioritizedSampler(self.transition_rows, settings.prioritized_fraction)
        self.passive_indices = find_passive_objects(model, trajectories)
        self.num_distractors = settings.num_distractors if len(self.passive_indices) > 0 else 0
        feature_scales = trajectories.slots.std(0) + settings.error_scale
        self.feature_weights = feature_scales / feature_scales.mean() if settings.weights_by_std else 1.0

    def compute_loss(self) -> Tensor:
        model = self.model
        trajectories = self.trajectories
        settings = self.settings
        recorded = slice(settings.batch_size)

        rows, valid_mask = self._sample_windows()
        actions = trajectories.actions[rows]
        slots = trajectories.slots[torch.cat([rows[:1], rows + 1])]
        rollout_weights = self._insert_distractors(slots)
        observations = self._predict_observations(self._add_input_noise(slots), actions)
        num_valid_steps = valid_mask[:, recorded].sum().clamp(min=1)

        predicted_slots = observations[..., : slots.shape[-1]]
        slot_weights = (valid_mask * trajectories.has_valid_frame[rows + 1])[..., None, None] * rollout_weights
        feature_errors = self._sum_huber_losses(predicted_slots, slots[1:], slot_weights) / num_valid_steps
        slot_loss = (self.feature_weights * (feature_errors / settings.error_scale).log1p()).mean()
        if model.card.architecture.outcome_input == "current_observation" or not model.card.has_rewards:
            return slot_loss

        predicted_rewards = model.outcome(observations[:, recorded], actions[:, recorded]).reward
        target_rewards = (trajectories.rewards[rows[:, recorded]] - model.reward_mean) / model.reward_scale
        reward_weights = valid_mask[:, recorded]
        if settings.prioritized_fraction > 0:
            slot_errors = ((predicted_slots - slots[1:]) * slot_weights)[:, recorded].abs().mean((2, 3))
            reward_errors = (predicted_rewards - target_rewards).abs() * reward_weights
            self.sampler.update_priorities(rows[0, recorded], (slot_errors + reward_errors).sum(0).square())
        reward_loss = self._sum_huber_losses(predicted_rewards, target_rewards, reward_weights) / num_valid_steps
        return slot_loss + settings.reward_weight * reward_loss

    def _sample_windows(self) -> tuple[Tensor, Tensor]:
        """Return row indices and a float mask of the steps in the loss, both of shape (time, batch)."""
        recorded_start_rows = self.sampler.sample_batch(self.settings.batch_size)
        distractor_start_rows = sample_rows(self.transition_rows, self.num_distractors)
        start_rows = torch.cat([recorded_start_rows, distractor_start_rows])
        rows, valid_mask = self.trajectories.get_windows(start_rows, self.settings.sequence_length)
        if self.settings.skips_first_step:
            valid_mask[0, self.trajectories.step_index[start_rows] > 0] = 0
        return rows, valid_mask

    def _insert_distractors(self, slots: Tensor) -> Tensor:
        """Overwrite one slot of each distractor rollout in place, and return loss weights, shape (batch, slots, 1).

        Distractors teach that a passive object stays at rest in states that the data does not cover. Where the data
        does cover a state, the recorded transitions outweigh them.
        """
        num_rollouts, num_slots = slots.shape[1:3]
        weights = slots.new_ones(num_rollouts, num_slots, 1)
        if self.num_distractors == 0:
            return weights
        rollout_indices = torch.arange(self.settings.batch_size, num_rollouts)
        slot_indices = sample_rows(self.passive_indices, self.num_distractors)
        source_rows = sample_rows(self.transition_rows, self.num_distractors)
        slots[:, rollout_indices, slot_indices] = self.trajectories.slots[source_rows, slot_indices]
        weights[self.settings.batch_size :] = 0
        weights[rollout_indices, slot_indices] = self.settings.distractor_weight
        return weights

    def _add_input_noise(self, slots: Tensor) -> Tensor:
        """Add an offset that is constant over time. The targets stay clean, so the dynamics learns to remove it."""
        if self.settings.input_noise_std == 0:
            return slots
        noise_scales = torch.rand(slots.shape[1], 1, 1)
        noise_scales[self.settings.batch_size // 3 :] = 0
        offsets = self.settings.input_noise_std * noise_scales * torch.randn(slots.shape[1:])
        return slots + offsets.to(slots)

    def _predict_observations(self, input_slots: Tensor, actions: Tensor) -> Tensor:
        """Roll out the dynamics, with teacher forcing for a random number of initial steps."""
        min_forced_steps = 1 if self.settings.skips_first_step else 0
        max_forced_steps = self.settings.sequence_length // 2
        num_forced_steps = int(torch.randint(min_forced_steps, max_forced_steps + 1, ()))
        state = self.model.create_initial_state(input_slots[0])
        observations = []
        for step, action in enumerate(actions):
            state = self.model.step_dynamics(state, action)
            observations.append(state.observation)
            if step < num_forced_steps:
                forced_observation = self.model.build_observation(input_slots[step + 1], input_slots[step])
                state = state.replace_observation(forced_observation)
        return torch.stack(observations)

    def _sum_huber_losses(self, predictions: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
        """Return the weighted sum over the time and batch axes."""
        losses = functional.smooth_l1_loss(predictions, targets, reduction="none", beta=self.settings.huber_delta)
        return (weights * losses).sum((0, 1))
