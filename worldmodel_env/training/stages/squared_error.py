"""Trains the dynamics with the multi-step squared error of the COMPAS and SlotPi papers."""

import torch
from torch import Tensor

from worldmodel_env.model import Trajectories, WorldModel, sample_rows
from worldmodel_env.training.optimization import run_optimization
from worldmodel_env.validation import BatchSize, NonNegativeFloat, PositiveFloat, PositiveInt, validated_dataclass

NUM_PIXEL_SAMPLES = 64


@validated_dataclass
class SquaredError:
    """Dynamics training with the squared slot error of open-loop rollouts after a burn-in."""

    num_steps: PositiveInt = 4000
    """Number of gradient steps."""
    batch_size: BatchSize = 32
    """Number of rollouts per gradient step."""
    sequence_length: PositiveInt = 4
    """Number of steps per rollout."""
    image_weight: NonNegativeFloat = 0.0
    """Weight of SlotPi's image loss: the squared error between decoded predicted and target slots at random pixels."""
    learning_rate: PositiveFloat = 4e-3
    """Peak learning rate."""
    weight_decay: NonNegativeFloat = 0.1
    """AdamW's weight decay."""


def compute_rollout_error(
    model: WorldModel, trajectories: Trajectories, start_rows: Tensor, sequence_length: int, image_weight: float = 0.0
) -> Tensor:
    """Compute the squared error of open-loop rollouts, which is equation 8 of both papers.

    Args:
        model: The world model.
        trajectories: The recorded slots and actions.
        start_rows: The rows at which the rollouts start, shape (batch,).
        sequence_length: Number of steps per rollout.
        image_weight: Weight of the image loss.

    Returns:
        A scalar: the mean over the steps that are inside their episode and have a valid frame.
    """
    rows, valid_mask = trajectories.get_windows(start_rows, sequence_length)
    loss_weights = valid_mask * trajectories.has_valid_frame[rows + 1]
    state = model.burn_in_state(trajectories, start_rows)
    total_error = loss_weights.new_zeros(())
    for step_rows, step_weights in zip(rows, loss_weights, strict=True):
        state = model.step_dynamics(state, trajectories.actions[step_rows])
        target_slots = trajectories.slots[step_rows + 1]
        errors = (state.slots - target_slots).square().sum(-1).mean(-1)
        if image_weight > 0:
            errors = errors + image_weight * _compute_image_errors(model, state.slots, target_slots)
        total_error = total_error + step_weights @ errors
    return total_error / loss_weights.sum().clamp(min=1)


def _compute_image_errors(model: WorldModel, predicted_slots: Tensor, target_slots: Tensor) -> Tensor:
    pixel_indices = torch.randint(model.card.frame_size**2, (NUM_PIXEL_SAMPLES,))
    predicted_colors = model.encoder.decode_pixels(predicted_slots, pixel_indices)
    target_colors = model.encoder.decode_pixels(target_slots, pixel_indices)
    return (predicted_colors - target_colors).square().mean((1, 2))


def train_with_squared_error(model: WorldModel, trajectories: Trajectories, settings: SquaredError) -> float:
    """Train `model.dynamics` to minimize `compute_rollout_error`, and return the final loss."""
    transition_rows = trajectories.get_transition_rows()

    def compute_loss() -> Tensor:
        start_rows = sample_rows(transition_rows, settings.batch_size)
        return compute_rollout_error(model, trajectories, start_rows, settings.sequence_length, settings.image_weight)

    return run_optimization(
        "dynamics", model.dynamics, compute_loss, settings.num_steps, settings.learning_rate, settings.weight_decay
    )
