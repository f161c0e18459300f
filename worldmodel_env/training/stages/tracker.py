"""Self-supervised training of the tracker.

Tracked slots must match the measurements of unoccluded objects, change smoothly, and predict the reward.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from worldmodel_env.model import Trajectories, WorldModel, sample_rows
from worldmodel_env.networks import build_mlp
from worldmodel_env.perception import POSITION_DIM
from worldmodel_env.training.optimization import run_optimization
from worldmodel_env.training.stages.object_types import compute_visibility
from worldmodel_env.validation import (
    BatchSize,
    IntAtLeastTwo,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    validated_dataclass,
)

FULL_LENGTH_PROBABILITY = 0.3
"""Probability that a batch has clips of `sequence_length` steps. The other batches have clips of half that length."""
REWARD_HEAD_WIDTH = 64
REWARD_HUBER_DELTA = 0.05


@validated_dataclass
class TrackerTrainingSettings:
    """Training of the tracker. It runs only if the architecture has one."""

    num_steps: PositiveInt = 2000
    """Number of gradient steps."""
    batch_size: BatchSize = 768
    """Number of frames per gradient step."""
    sequence_length: IntAtLeastTwo = 32
    """Maximum number of steps per clip."""
    learning_rate: PositiveFloat = 8e-3
    """Peak learning rate."""
    weight_decay: NonNegativeFloat = 0.05
    """AdamW's weight decay."""
    smoothness_weight: NonNegativeFloat = 1.0
    """Loss weight of the change of the tracked slots between frames."""
    shape_smoothness_weight: NonNegativeFloat = 2.0
    """Weight of a change of shape in the smoothness loss, relative to a change of position."""
    reward_weight: NonNegativeFloat = 5.0
    """Loss weight of an auxiliary reward prediction from the positions of the rigid objects."""
    visibility_exponent: NonNegativeFloat = 8.0
    """A rigid object's measurement is weighted by its visible fraction to this power."""
    min_measurement_weight: NonNegativeFloat = 0.05
    """Added to the loss weight of every measurement."""
    has_variable_sizes: bool = False
    """Estimate each object's unoccluded area per episode, because its apparent size differs between episodes."""


def train_tracker(model: WorldModel, trajectories: Trajectories, settings: TrackerTrainingSettings) -> float:
    """Train `model.encoder.tracker` on `trajectories` of untracked slots, and return the final loss."""
    tracker = model.encoder.tracker
    assert tracker is not None
    num_objects = model.card.num_objects
    transition_rows = trajectories.get_transition_rows()
    measurement_weights = _compute_measurement_weights(model, trajectories, settings)
    target_rewards = (trajectories.rewards - model.reward_mean) / model.reward_scale
    reward_head = build_mlp(num_objects * POSITION_DIM, REWARD_HEAD_WIDTH, REWARD_HEAD_WIDTH, 1).to(model.device)

    def compute_loss() -> Tensor:
        start_rows, clip_length = _sample_clips(trajectories, transition_rows, settings)
        step_rows, valid_mask = trajectories.get_windows(start_rows, clip_length)
        frame_rows = trajectories.get_clip_rows(start_rows, clip_length)
        measured_tokens = trajectories.slots[frame_rows]
        tracked_tokens, _ = model.encoder.apply_tracker(measured_tokens)
        tracked_slots = tracked_tokens[:, :, :num_objects]
        measured_slots = measured_tokens[:, :, :num_objects]

        measurement_losses = measurement_weights[frame_rows] * _compute_slot_norm(tracked_slots - measured_slots)
        reconstruction_losses = _compute_slot_norm(
            tracker.predict_measurement(tracked_tokens.detach()) - measured_slots
        )
        frame_losses = measurement_losses + reconstruction_losses

        smoothness_losses = _compute_slot_norm(tracked_slots.diff(dim=1), settings.shape_smoothness_weight).mean(-1)
        # With access to non-rigid slots, the tracker would encode the reward there, which the dynamics cannot predict.
        rigid_positions = tracked_slots[:, 1:, :, :POSITION_DIM] * model.encoder.is_rigid[:, None]
        predicted_rewards = reward_head(rigid_positions.flatten(2))[..., 0]
        reward_losses = functional.smooth_l1_loss(
            predicted_rewards, target_rewards[step_rows.T], beta=REWARD_HUBER_DELTA, reduction="none"
        )
        step_losses = settings.smoothness_weight * smoothness_losses + settings.reward_weight * reward_losses
        return frame_losses.mean() + (step_losses * valid_mask.T).sum() / valid_mask.sum()

    modules = nn.ModuleList([tracker, reward_head])
    return run_optimization(
        "tracker", modules, compute_loss, settings.num_steps, settings.learning_rate, settings.weight_decay
    )


def _compute_measurement_weights(
    model: WorldModel, trajectories: Trajectories, settings: TrackerTrainingSettings
) -> Tensor:
    """Return loss weights, shape (num_frames, num_objects), that are low for occluded rigid objects."""
    visibility = compute_visibility(model, trajectories, settings.has_variable_sizes)
    weights = torch.where(model.encoder.is_rigid, visibility**settings.visibility_exponent, 1.0)
    weights = torch.where(trajectories.has_valid_frame[:, None], weights, 0.0)
    return weights / weights.mean(0).clamp(min=1e-6) + settings.min_measurement_weight


def _sample_clips(
    trajectories: Trajectories, transition_rows: Tensor, settings: TrackerTrainingSettings
) -> tuple[Tensor, int]:
    """Return the start rows of a batch of clips, and their length in steps."""
    is_full_length = torch.rand(()) < FULL_LENGTH_PROBABILITY
    clip_length = settings.sequence_length if is_full_length else settings.sequence_length // 2
    center_rows = sample_rows(transition_rows, max(1, settings.batch_size // clip_length))
    # A clip can start at any frame, as a single goal image does. The clamp makes episode starts more frequent.
    start_rows = center_rows - trajectories.step_index[center_rows].clamp(max=clip_length // 2)
    return start_rows, clip_length


def _compute_slot_norm(differences: Tensor, shape_weight: float = 1.0) -> Tensor:
    """Sum the L2 norms of position and shape. In a joint norm, a large error in one would mask the other."""
    position_squares, shape_squares = differences.square().tensor_split([POSITION_DIM], -1)
    position_norms = (position_squares.sum(-1) + 1e-5).sqrt()
    shape_norms = (shape_squares.sum(-1) + 1e-5).sqrt()
    return position_norms + shape_weight * shape_norms
