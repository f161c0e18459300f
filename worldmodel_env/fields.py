"""SlotPi for fields without objects, such as a fluid's velocity. Patch tokens replace the slots."""

from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor, nn

from worldmodel_env.dynamics import Sizes, SlotPiSettings
from worldmodel_env.errors import UserError
from worldmodel_env.training.optimization import run_optimization

DEFAULT_SETTINGS = SlotPiSettings(width=64, window=2, identity=False, motion=5.0)


class PatchAutoencoder(nn.Module):
    """Converts between a field and a grid of patch tokens. `FieldModel` describes the arguments."""

    def __init__(self, num_channels: int, token_dim: int, patch_size: int, overlap: int, periodic: bool) -> None:
        super().__init__()
        padding_mode: Literal["circular", "replicate"] = "circular" if periodic else "replicate"
        self.encoder = nn.Conv2d(
            num_channels,
            token_dim,
            kernel_size=patch_size + 2 * overlap,
            stride=patch_size,
            padding=overlap,
            padding_mode=padding_mode,
        )
        self.decoder = nn.Sequential(
            nn.Conv2d(token_dim, num_channels * patch_size**2, kernel_size=3, padding=1, padding_mode=padding_mode),
            nn.PixelShuffle(patch_size),
        )

    def encode(self, fields: Tensor) -> Tensor:
        """Map (batch, channels, height, width) to (batch, rows, columns, token_dim)."""
        return self.encoder(fields).movedim(1, -1)

    def decode(self, tokens: Tensor) -> Tensor:
        """Map (batch, rows, columns, token_dim) to (batch, channels, height, width)."""
        return self.decoder(tokens.movedim(-1, 1))


class FieldModel(nn.Module):
    """Predicts the next frame of a field whose values have about unit scale.

    Args:
        shape: The shape of one frame, (channels, height, width).
        settings: The SlotPi architecture. Its `window` is the number of input frames.
        patch_size: Side length of a patch, in cells. It must divide the height and the width.
        overlap: Number of cells beyond each side of a patch that its token also encodes.
        periodic: Whether the field has periodic boundary conditions.
    """

    def __init__(
        self,
        shape: tuple[int, int, int],
        settings: SlotPiSettings = DEFAULT_SETTINGS,
        patch_size: int = 4,
        overlap: int = 3,
        periodic: bool = False,
    ) -> None:
        super().__init__()
        num_channels, height, width = shape
        if height % patch_size or width % patch_size:
            raise UserError(
                f"patch_size must divide the height and the width, got patch_size={patch_size} and shape={shape}."
            )
        self.input_shape = (settings.window, *shape)
        self.autoencoder = PatchAutoencoder(num_channels, settings.width, patch_size, overlap, periodic)
        num_patches = height * width // patch_size**2
        self.dynamics = settings.build(Sizes(slots=num_patches, dim=settings.width, action=1))

    def forward(self, fields: Tensor) -> Tensor:
        """Predict the next frame.

        Args:
            fields: The last frames, shape (batch, window, channels, height, width).

        Returns:
            Shape (batch, channels, height, width).
        """
        if fields.shape[1:] != self.input_shape:
            raise UserError(f"fields must be a batch of shape {self.input_shape}, got shape {tuple(fields.shape)}.")
        batch_shape = fields.shape[:2]
        tokens = self.autoencoder.encode(fields.flatten(0, 1)).unflatten(0, batch_shape)
        zero_actions = tokens.new_zeros(*batch_shape, 1)
        next_tokens = self.dynamics.predict(tokens.flatten(2, 3), zero_actions)
        last_tokens = tokens[:, -1]
        return fields[:, -1] + self.autoencoder.decode(next_tokens.view_as(last_tokens) - last_tokens)


def rollout(model: Callable[[Tensor], Tensor], context: Tensor, num_steps: int) -> Tensor:
    """Predict frames autoregressively.

    Args:
        model: Maps a window of frames to the next frame, as `FieldModel` does.
        context: The initial window, shape (batch, window, channels, height, width).
        num_steps: Number of frames to predict.

    Returns:
        The frames after `context`, shape (batch, num_steps, channels, height, width).
    """
    window = context.shape[1]
    frames = list(context.unbind(1))
    for _ in range(num_steps):
        frames.append(model(torch.stack(frames[-window:], 1)))
    return torch.stack(frames[-num_steps:], 1)


def train_on_fields(
    model: nn.Module,
    fields: Tensor,
    steps: int,
    window: int = 2,
    rollout_length: int = 2,
    batch_size: int = 2,
    learning_rate: float = 4e-3,
    noise_std: float = 0.02,
) -> float:
    """Train `model` in place on the mean squared error of short rollouts.

    Args:
        model: Maps a window of frames to the next frame, as `FieldModel` does.
        fields: Training sequences, shape (sequences, time, channels, height, width).
        steps: Number of gradient steps.
        window: Number of input frames of `model`.
        rollout_length: Number of predicted frames in each training rollout.
        batch_size: Number of rollouts in each gradient step.
        learning_rate: Peak learning rate of AdamW.
        noise_std: Standard deviation of the input noise, in the units of `fields`.

    Returns:
        The moving average of the loss at the end of training.
    """
    num_sequences, num_frames = fields.shape[:2]
    clip_length = window + rollout_length
    if num_frames < clip_length:
        raise UserError(f"fields must have at least window + rollout_length = {clip_length} frames, got {num_frames}.")

    def compute_loss() -> Tensor:
        start_indices = torch.randint(num_frames - clip_length + 1, (batch_size, 1))
        sequence_indices = torch.randint(num_sequences, (batch_size, 1))
        clips = fields[sequence_indices, start_indices + torch.arange(clip_length)]
        # Learning to remove an offset that is constant over the window keeps long rollouts stable.
        noise = noise_std * torch.randn(clips[:, :1].shape).to(clips)
        predictions = rollout(model, clips[:, :window] + noise, rollout_length)
        return (predictions - clips[:, window:]).square().mean()

    return run_optimization("fields", model, compute_loss, steps, learning_rate)
