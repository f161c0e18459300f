"""Maps frames to a grid of patch features: DINO features and mean colors."""

from typing import Annotated, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from worldmodel_env.errors import UserError
from worldmodel_env.perception.digest import DigestItem, list_tensors
from worldmodel_env.perception.dino import DINO_DIM, NUM_DINO_BLOCKS, compute_dino_features
from worldmodel_env.validation import (
    Dimension,
    NonNegativeFloat,
    check_constraint,
    constrain_integer,
    validated_dataclass,
)

NUM_COLOR_CHANNELS = 3
COLOR_CHANNELS = slice(-NUM_COLOR_CHANNELS, None)
"""The channels of a feature vector that hold its color, if `color_weight` is not 0."""


@validated_dataclass
class FeatureSettings:
    """The patch features that the extractor reads."""

    patch_size: Dimension = 4
    """Side of a patch, in pixels. It must divide the frame size."""
    num_dino_blocks: Annotated[int, constrain_integer(1, NUM_DINO_BLOCKS)] = 3
    """Number of DINOv2 transformer blocks to run."""
    dino_channels: Annotated[int, constrain_integer(0, DINO_DIM)] = 16
    """Number of principal components of the DINO features. 384 disables PCA, and 0 disables DINO."""
    dino_mode: Literal["distilled", "frozen"] = "distilled"
    """`distilled` trains a small CNN to predict the DINO features. `frozen` runs DINO on every frame."""
    student_width: Dimension = 32
    """Number of hidden channels of the distilled CNN."""
    dino_weight: NonNegativeFloat = 0.3
    """Scale of the DINO features."""
    color_weight: NonNegativeFloat = 4.0
    """Scale of each patch's mean color. 0 removes the color channels."""

    def __post_init__(self) -> None:
        has_dino_features = self.dino_channels > 0 and self.dino_weight > 0
        check_constraint(
            has_dino_features or self.color_weight > 0,
            f"color_weight=0 requires DINO features, got dino_channels={self.dino_channels} and "
            f"dino_weight={self.dino_weight}. Set both above 0, or set color_weight above 0.",
        )

    @property
    def num_channels(self) -> int:
        """Length of a feature vector."""
        return self.dino_channels + (NUM_COLOR_CHANNELS if self.color_weight > 0 else 0)


class DinoPCA(nn.Module):
    """Frozen DINO features, centered per patch position and whitened by PCA.

    Args:
        settings: The numbers of DINO blocks and principal components.
        grid_size: Number of patches per side.
    """

    mean: Tensor
    components: Tensor

    def __init__(self, settings: FeatureSettings, grid_size: int) -> None:
        super().__init__()
        self.grid_size = grid_size
        self.num_blocks = settings.num_dino_blocks
        self.register_buffer("mean", torch.zeros(grid_size * grid_size, DINO_DIM))
        self.register_buffer("components", torch.eye(DINO_DIM, settings.dino_channels))

    def forward(self, frames: Tensor) -> Tensor:
        """Map uint8 frames (batch, size, size, 3) to (batch, patches, dino_channels)."""
        return self.project(compute_dino_features(frames, self.grid_size, self.num_blocks))

    def project(self, dino_features: Tensor) -> Tensor:
        """Project (batch, patches, 384) to (batch, patches, dino_channels)."""
        return (dino_features - self.mean) @ self.components

    def fit(self, dino_features: Tensor) -> None:
        """Fit the PCA to (frames, patches, 384). With all 384 components, it stays the identity."""
        num_components = self.components.shape[1]
        if num_components == DINO_DIM:
            return
        self.mean = dino_features.mean(0)
        centered = (dino_features - self.mean).flatten(0, 1)
        eigenvalues, eigenvectors = torch.linalg.eigh(centered.T @ centered / len(centered))
        stds = eigenvalues[-num_components:].clamp(min=1e-6).sqrt()
        self.components = eigenvectors[:, -num_components:] / stds


class DinoStudent(nn.Module):
    """A small CNN that is distilled from `DinoPCA`, so that only training requires DINO."""

    def __init__(self, settings: FeatureSettings) -> None:
        super().__init__()
        width = settings.student_width
        self.layers = nn.Sequential(
            nn.Conv2d(NUM_COLOR_CHANNELS, width, settings.patch_size, stride=settings.patch_size),
            nn.ReLU(inplace=True),
            nn.Conv2d(width, width, 3, padding=1),
            nn.ReLU(inplace=True),
            nn.Conv2d(width, settings.dino_channels, 1),
        )

    def forward(self, frames: Tensor) -> Tensor:
        """Map uint8 frames (batch, size, size, 3) to (batch, patches, dino_channels)."""
        images = normalize_colors(frames).permute(0, 3, 1, 2)
        return self.layers(images).permute(0, 2, 3, 1).flatten(1, 2)


class PatchFeatures(nn.Module):
    """Concatenates the weighted DINO features and the weighted mean color of each patch.

    Args:
        settings: The features to compute.
        frame_size: Side of a frame, in pixels.
    """

    def __init__(self, settings: FeatureSettings, frame_size: int) -> None:
        super().__init__()
        if frame_size % settings.patch_size != 0:
            raise UserError(
                f"patch_size must divide frame size {frame_size}, got {settings.patch_size}. "
                "Resize the frames, or set architecture.perception.features.patch_size."
            )
        self.settings = settings
        self.grid_size = frame_size // settings.patch_size
        self.dino: DinoStudent | DinoPCA | None = None
        if settings.dino_channels > 0:
            is_distilled = settings.dino_mode == "distilled"
            self.dino = DinoStudent(settings) if is_distilled else DinoPCA(settings, self.grid_size)

    def forward(self, frames: Tensor) -> Tensor:
        """Map uint8 frames (..., size, size, 3) to features (..., patches, channels)."""
        flat_frames = frames.reshape(-1, *frames.shape[-3:])
        channel_groups = []
        if self.dino is not None:
            channel_groups.append(self.settings.dino_weight * self.dino(flat_frames))
        if self.settings.color_weight != 0:
            colors = compute_patch_colors(flat_frames, self.settings.patch_size)
            channel_groups.append(self.settings.color_weight * colors)
        return torch.cat(channel_groups, -1).unflatten(0, frames.shape[:-3])

    def list_digest_items(self) -> list[DigestItem]:
        """List the tensors and setting values that determine the features."""
        items: list[DigestItem] = [self.settings.patch_size, self.settings.color_weight]
        if self.dino is not None and self.settings.dino_weight != 0:
            items += [self.settings.dino_weight, *list_tensors(self.dino)]
            if isinstance(self.dino, DinoPCA):
                items.append(self.dino.num_blocks)
        return items


def compute_patch_colors(frames: Tensor, patch_size: int) -> Tensor:
    """Map uint8 frames (batch, size, size, 3) to mean colors in [-1, 1], shape (batch, patches, 3)."""
    mean_colors = functional.avg_pool2d(frames.permute(0, 3, 1, 2).float(), patch_size)
    return normalize_colors(mean_colors).flatten(2).transpose(1, 2)


def normalize_colors(colors: Tensor) -> Tensor:
    """Map values in [0, 255] to [-1, 1]."""
    return colors / 127.5 - 1


def quantize_colors(colors: Tensor) -> Tensor:
    """Map values on the scale [-1, 1] to uint8, with clipping."""
    return ((colors.clamp(-1, 1) + 1) * 127.5).round().byte()
