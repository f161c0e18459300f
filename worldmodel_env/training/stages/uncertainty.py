"""Trains the uncertainty head to predict epistemic uncertainty and the scale of the dynamics' errors.

Epistemic uncertainty is the disagreement of an ensemble of one-step models. It is distilled into the head and the
ensemble is discarded, so that inference needs only one small forward pass.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from worldmodel_env.model import Trajectories, WorldModel, sample_rows
from worldmodel_env.training.optimization import run_optimization, sample_noise_indices
from worldmodel_env.validation import (
    BatchSize,
    Dimension,
    IntAtLeastTwo,
    PositiveFloat,
    PositiveInt,
    validated_dataclass,
)

ROLLOUT_BATCH_SIZE = 256
ROLLOUT_HORIZON = 16
STEPS_PER_ROLLOUT_BATCH = ROLLOUT_BATCH_SIZE * ROLLOUT_HORIZON
ACTION_RESAMPLE_PROBABILITY = 0.3
CALIBRATION_QUANTILE = 0.9
"""Fraction of the recorded transitions whose uncertainty is below 1."""
MAX_TRANSITIONS = 100_000
MIN_ERROR_SCALE = 0.03
MAX_STANDARDIZED_RESIDUAL = 8.0


@validated_dataclass
class UncertaintyTrainingSettings:
    """Training of the ensemble and of the uncertainty head that distills it."""

    ensemble_size: IntAtLeastTwo = 4
    """Number of ensemble members."""
    width: Dimension = 128
    """Hidden width of each member."""
    num_steps: PositiveInt = 4000
    """Number of gradient steps for the ensemble, and again for the head."""
    num_rollouts: PositiveInt = 20
    """Number of batches of 256 imagined rollouts on which the head learns the disagreement."""
    batch_size: BatchSize = 128
    """Number of transitions per gradient step, for each member and for the head."""
    learning_rate: PositiveFloat = 4e-3
    """Peak learning rate."""


class Ensemble(nn.Module):
    """MLPs that are evaluated in one batched matrix product per layer. Each predicts the change in the slots.

    Args:
        ensemble_size: Number of members.
        layer_sizes: The input size, the hidden sizes and the output size.
    """

    def __init__(self, ensemble_size: int, *layer_sizes: int) -> None:
        super().__init__()
        self.weights = nn.ParameterList()
        self.biases = nn.ParameterList()
        for input_size, output_size in pairwise(layer_sizes):
            self.weights.append(torch.randn(ensemble_size, input_size, output_size) * (2 * input_size) ** -0.5)
            self.biases.append(torch.zeros(ensemble_size, 1, output_size))

    def forward(self, observations: Tensor, actions: Tensor) -> Tensor:
        """Predict with every member.

        Args:
            observations: Shape (ensemble_size, batch, slots, 2 * dim). Without the first axis, members share a batch.
            actions: Encoded actions with the same leading axes.

        Returns:
            Shape (ensemble_size, batch, slots * dim).
        """
        activations = torch.cat([observations.flatten(-2), actions], -1)
        for layer_index, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            if layer_index > 0:
                activations = functional.silu(activations)
            activations = activations @ weight + bias
        return activations


def train_uncertainty(model: WorldModel, trajectories: Trajectories, settings: UncertaintyTrainingSettings) -> float:
    """Train `model.uncertainty` for the current dynamics, store its residuals, and return the final loss."""
    head = model.uncertainty
    transition_rows = trajectories.get_transition_rows()
    rows = transition_rows[trajectories.has_valid_frame[transition_rows + 1]]
    rows = rows[torch.randperm(len(rows))[:MAX_TRANSITIONS]]
    errors = torch.cat([_compute_errors(model, trajectories, chunk) for chunk in rows.split(ROLLOUT_BATCH_SIZE)])
    error_scales = errors.abs().mean(0).flatten() + MIN_ERROR_SCALE
    ensemble = _train_ensemble(model, trajectories, rows, error_scales, settings)
    observations, actions, targets = _build_distillation_dataset(
        model, trajectories, rows, ensemble, error_scales, settings.num_rollouts
    )

    def predict_log_scale(indices: Tensor) -> Tensor:
        return head(*_gather_inputs(model, trajectories, rows[indices])).log_scale

    def compute_loss() -> Tensor:
        target_indices = torch.randint(len(targets), (settings.batch_size,))
        log_uncertainty = head(observations[target_indices], actions[target_indices]).log_uncertainty
        distillation_loss = functional.mse_loss(log_uncertainty, targets[target_indices])
        error_indices = torch.randint(len(errors), (settings.batch_size,))
        log_scale = predict_log_scale(error_indices)
        laplace_nll = ((errors[error_indices].abs() + 1e-3) / log_scale.exp() + log_scale).mean()
        return distillation_loss + laplace_nll

    loss = run_optimization("uncertainty head", head.layers, compute_loss, settings.num_steps, settings.learning_rate)
    residual_indices = torch.randint(len(errors), (len(head.residuals),))
    residuals = errors[residual_indices] / predict_log_scale(residual_indices).exp()
    head.residuals = residuals.clamp(-MAX_STANDARDIZED_RESIDUAL, MAX_STANDARDIZED_RESIDUAL).half()
    return loss


def _gather_inputs(model: WorldModel, trajectories: Trajectories, rows: Tensor) -> tuple[Tensor, Tensor]:
    return model.gather_observations(trajectories, rows), trajectories.actions[rows]


@torch.no_grad()
def _compute_errors(model: WorldModel, trajectories: Trajectories, rows: Tensor) -> Tensor:
    """Return the dynamics' one-step errors, shape (batch, slots, dim)."""
    state = model.burn_in_state(trajectories, rows)
    predicted_slots = model.step_dynamics(state, trajectories.actions[rows]).slots
    return trajectories.slots[rows + 1] - predicted_slots


def _train_ensemble(
    model: WorldModel,
    trajectories: Trajectories,
    rows: Tensor,
    error_scales: Tensor,
    settings: UncertaintyTrainingSettings,
) -> Ensemble:
    output_size = len(error_scales)
    input_size = 2 * output_size + trajectories.actions.shape[1]
    ensemble = Ensemble(settings.ensemble_size, input_size, settings.width, settings.width, output_size)
    ensemble.to(model.device)

    def compute_loss() -> Tensor:
        batch_rows = sample_rows(rows, settings.ensemble_size * settings.batch_size).view(settings.ensemble_size, -1)
        target_changes = (trajectories.slots[batch_rows + 1] - trajectories.slots[batch_rows]).flatten(-2)
        predicted_changes = ensemble(*_gather_inputs(model, trajectories, batch_rows))
        return functional.smooth_l1_loss(predicted_changes / error_scales, target_changes / error_scales)

    run_optimization("ensemble", ensemble, compute_loss, settings.num_steps, settings.learning_rate)
    return ensemble


@torch.no_grad()
def _build_distillation_dataset(
    model: WorldModel,
    trajectories: Trajectories,
    calibration_rows: Tensor,
    ensemble: Ensemble,
    error_scales: Tensor,
    num_batches: int,
) -> tuple[Tensor, Tensor, Tensor]:
    """Return observations, actions, and their log disagreement relative to the calibration quantile."""

    def compute_log_disagreement(observations: Tensor, actions: Tensor) -> Tensor:
        disagreement = (ensemble(observations, actions).std(0) / error_scales).mean(-1)
        return (disagreement + 1e-6).log()

    recorded_inputs = _gather_inputs(model, trajectories, sample_rows(calibration_rows, STEPS_PER_ROLLOUT_BATCH))
    log_threshold = compute_log_disagreement(*recorded_inputs).quantile(CALIBRATION_QUANTILE)
    observation_batches = []
    action_batches = []
    target_batches = []
    for _ in range(num_batches):
        observations, actions = _sample_distillation_inputs(model, trajectories)
        observation_batches.append(observations)
        action_batches.append(actions)
        target_batches.append(compute_log_disagreement(observations, actions) - log_threshold)
    return torch.cat(observation_batches), torch.cat(action_batches), torch.cat(target_batches)


def _sample_distillation_inputs(model: WorldModel, trajectories: Trajectories) -> tuple[Tensor, Tensor]:
    """Return observations and actions, of which a quarter are recorded and the rest are imagined.

    The imagined rollouts perturb the actor with temporally correlated random actions, to leave the data distribution.
    """

    def sample_uniform_per_rollout() -> Tensor:
        return torch.rand(ROLLOUT_BATCH_SIZE, 1).to(model.device)

    transition_rows = trajectories.get_transition_rows()
    recorded_rows = sample_rows(transition_rows, STEPS_PER_ROLLOUT_BATCH // 3)
    observations = [model.gather_observations(trajectories, recorded_rows)]
    actions = [trajectories.actions[recorded_rows]]

    state = model.burn_in_state(trajectories, sample_rows(transition_rows, ROLLOUT_BATCH_SIZE))
    noise_levels = sample_uniform_per_rollout()
    random_action = model.action_codec.sample_uniform(ROLLOUT_BATCH_SIZE)
    for _ in range(ROLLOUT_HORIZON):
        is_resampled = sample_uniform_per_rollout() < ACTION_RESAMPLE_PROBABILITY
        random_action = torch.where(is_resampled, model.action_codec.sample_uniform(ROLLOUT_BATCH_SIZE), random_action)
        actor_action = model.actor(state.observation)
        if model.card.actions.is_discrete:
            action = torch.where(sample_uniform_per_rollout() < noise_levels, random_action, actor_action)
        else:
            action = (actor_action + 2 * noise_levels * random_action).clamp(-1, 1)
        observations.append(state.observation)
        actions.append(action)
        state = model.step(state, action, sample_noise_indices(action)).state
    return torch.cat(observations), torch.cat(actions)
