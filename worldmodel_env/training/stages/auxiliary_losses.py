"""Trains the features and the extractor with auxiliary losses, for envs whose camera moves.

Without a static background, reconstruction alone assigns the slots to walls and floors. The
auxiliary heads predict actions, rewards and the next slots, and are discarded after training.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional
from tqdm.auto import tqdm

from worldmodel_env.episodes import Episode, Episodes
from worldmodel_env.model import Trajectories, sample_rows
from worldmodel_env.networks import ActionCodec, build_mlp
from worldmodel_env.perception import COLOR_CHANNELS, Perception
from worldmodel_env.spaces import NO_ACTIONS
from worldmodel_env.training.encoding import build_step_columns
from worldmodel_env.training.optimization import run_optimization
from worldmodel_env.validation import (
    BatchSize,
    IntAtLeastTwo,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    validated_dataclass,
)

HEAD_WIDTH = 128
NUM_PATCH_SAMPLES = 32


@validated_dataclass
class AuxiliaryLossSettings:
    """The training of the features and the extractor with auxiliary losses."""

    num_steps: PositiveInt = 4000
    """Number of gradient steps."""
    batch_size: BatchSize = 16
    """Number of clips per gradient step."""
    sequence_length: IntAtLeastTwo = 2
    """Number of frames per clip."""
    max_frames: PositiveInt = 50_000
    """Number of frames to keep in memory, rounded up to whole episodes."""
    reward_horizon: PositiveInt = 4
    """Number of future rewards that are predicted from a frame's slots and the actions."""
    learning_rate: PositiveFloat = 3e-3
    """Peak learning rate."""
    noise_std: NonNegativeFloat = 0.1
    """Noise on the standardized slots, so that the heads cannot rely on precision that the dynamics lacks."""
    image_weight: NonNegativeFloat = 1.0
    """Weight of the color reconstruction loss."""
    area_weight: NonNegativeFloat = 0.3
    """Weight of the penalty on the fraction of the image that is assigned to object slots."""
    action_weight: NonNegativeFloat = 1.0
    """Weight of the behavior cloning and inverse dynamics losses."""
    reward_weight: NonNegativeFloat = 1.0
    """Weight of the reward prediction loss."""
    forward_weight: NonNegativeFloat = 0.5
    """Weight of the forward dynamics loss."""


class AuxiliaryHeads(nn.Module):
    """The policy, inverse dynamics, reward and forward dynamics heads.

    Args:
        state_dim: Number of values in all slots of a frame.
        action_codec: The codec of the episodes' actions.
        settings: The reward horizon, the noise and the loss weights.
    """

    def __init__(self, state_dim: int, action_codec: ActionCodec, settings: AuxiliaryLossSettings) -> None:
        super().__init__()
        self.action_codec = action_codec
        self.settings = settings
        action_dim = action_codec.spec.size
        horizon = settings.reward_horizon
        self.policy_head = build_mlp(state_dim, HEAD_WIDTH, action_dim)
        self.inverse_head = build_mlp(2 * state_dim, HEAD_WIDTH, action_dim)
        self.reward_head = build_mlp(state_dim + horizon * action_dim, HEAD_WIDTH, HEAD_WIDTH, horizon)
        self.forward_head = build_mlp(state_dim + action_dim, HEAD_WIDTH, state_dim)

    def forward(self, slots: Tensor, trajectories: Trajectories, start_rows: Tensor) -> Tensor:
        """Compute the weighted sum of the auxiliary losses.

        Args:
            slots: Shape (batch, time, slots, slot_dim).
            trajectories: The source of the actions and rewards.
            start_rows: The row of each clip's first frame in `trajectories`, shape (batch,).
        """
        settings = self.settings
        num_frames = slots.shape[1]
        centered = slots - slots.mean((0, 1))
        states = (centered / (centered.square().mean((0, 1, 2)) + 1e-6).sqrt()).flatten(2)
        noisy_states = states + settings.noise_std * torch.randn(states.shape).to(states)
        rows, valid_mask = trajectories.get_windows(start_rows, num_frames + settings.reward_horizon - 1)
        actions = trajectories.actions[rows.T].to(slots)
        rewards = trajectories.rewards[rows.T].to(slots)
        valid_mask = valid_mask.T.to(slots)

        policy_loss = self._compute_action_loss(self.policy_head(noisy_states), actions, valid_mask)
        transitions = torch.cat([noisy_states[:, :-1], noisy_states.diff(dim=1)], -1)
        inverse_loss = self._compute_action_loss(self.inverse_head(transitions), actions, valid_mask)
        reward_loss = self._compute_reward_loss(noisy_states, actions, rewards, valid_mask)
        predicted_changes = self.forward_head(torch.cat([states[:, :-1], actions[:, : num_frames - 1]], -1))
        forward_errors = (predicted_changes - states.diff(dim=1)).square()
        forward_loss = (valid_mask[:, : num_frames - 1, None] * forward_errors).mean()
        return (
            settings.action_weight * (policy_loss + inverse_loss)
            + settings.reward_weight * reward_loss
            + settings.forward_weight * forward_loss
        )

    def _compute_action_loss(self, logits: Tensor, actions: Tensor, valid_mask: Tensor) -> Tensor:
        num_steps = logits.shape[1]
        losses = self.action_codec.compute_action_loss(logits, actions[:, :num_steps])
        return (valid_mask[:, :num_steps] * losses).mean()

    def _compute_reward_loss(self, states: Tensor, actions: Tensor, rewards: Tensor, valid_mask: Tensor) -> Tensor:
        horizon = self.settings.reward_horizon
        action_sequences = actions.unfold(1, horizon, 1).flatten(2)
        predictions = self.reward_head(torch.cat([states, action_sequences], -1))
        errors = (predictions - rewards.unfold(1, horizon, 1)).square()
        return (valid_mask.unfold(1, horizon, 1) * errors).mean()


def train_with_auxiliary_losses(perception: Perception, episodes: Episodes, training: AuxiliaryLossSettings) -> None:
    """Train the features, the extractor and the feature decoder of `perception` in place."""
    extractor_settings = perception.settings.extractor
    device = perception.pixel_positions.device
    action_codec = ActionCodec(episodes.get_common_source().actions or NO_ACTIONS).to(device)
    trajectories = _load_frame_trajectories(episodes, action_codec, training.max_frames)
    transition_rows = trajectories.get_transition_rows()
    trajectories.rewards.sub_(trajectories.rewards[transition_rows].mean())
    trajectories.rewards.div_(trajectories.rewards[transition_rows].std(correction=0) + 1e-6)
    state_dim = extractor_settings.num_slots * extractor_settings.slot_dim
    heads = AuxiliaryHeads(state_dim, action_codec, training).to(device)

    def compute_loss() -> Tensor:
        start_rows = sample_rows(transition_rows, training.batch_size)
        clip_rows = trajectories.get_clip_rows(start_rows, training.sequence_length - 1)
        features = perception.features(trajectories.slots[clip_rows].to(device))
        slots, attention, _ = perception.extractor(features)
        patch_indices = torch.randint(features.shape[2], (NUM_PATCH_SAMPLES,))
        decoded = perception.decode_features(slots.flatten(0, 1), patch_indices)
        # The other channels are being trained, so only the colors are fixed targets.
        target_colors = features.flatten(0, 1)[:, patch_indices, COLOR_CHANNELS].detach()
        image_loss = functional.mse_loss(decoded.values[..., COLOR_CHANNELS], target_colors)
        object_area = attention[:, :, extractor_settings.num_background_slots :].sum(2).mean()
        head_loss = heads(slots, trajectories, start_rows)
        return head_loss + training.image_weight * image_loss + training.area_weight * object_area

    modules = nn.ModuleList([perception.features, perception.extractor, perception.feature_decoder, heads])
    run_optimization("extractor", modules, compute_loss, training.num_steps, training.learning_rate)


def _load_frame_trajectories(episodes: Sequence[Episode], action_codec: ActionCodec, max_frames: int) -> Trajectories:
    """Load random episodes until there are `max_frames` frames. The `slots` column holds the frames."""
    trajectories = []
    num_frames = 0
    with tqdm(total=max_frames, desc="reading frames", unit="frame") as progress:
        for episode_index in torch.randperm(len(episodes)).tolist():
            episode = episodes[episode_index]
            frames = torch.from_numpy(episode.frames)
            columns = build_step_columns(episode)
            actions = action_codec(columns.pop("actions"), (len(frames),)).cpu()
            trajectories.append(Trajectories(frames, actions, **columns))
            progress.update(min(len(frames), max_frames - num_frames))
            num_frames += len(frames)
            if num_frames >= max_frames:
                break
    return Trajectories.concatenate(trajectories)
