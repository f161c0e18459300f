"""Maps frames to slots and segmentation labels, and slots to images."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from worldmodel_env.errors import UserError
from worldmodel_env.perception.decoder import BroadcastDecoder, DecoderOutput
from worldmodel_env.perception.digest import DigestItem
from worldmodel_env.perception.extractors import Extraction, Extractor, ExtractorState, extract_in_chunks
from worldmodel_env.perception.features import (
    COLOR_CHANNELS,
    NUM_COLOR_CHANNELS,
    PatchFeatures,
    normalize_colors,
    quantize_colors,
)
from worldmodel_env.perception.geometry import compute_grid_positions
from worldmodel_env.perception.settings import PerceptionSettings

FRAMES_PER_CHUNK = 32
PIXELS_PER_CHUNK = 1024
NUM_IMAGE_DECODER_LAYERS = 2
BACKGROUND_Z_SCORE = 3.0
"""With auxiliary losses, the standardized attention above which a slot outscores the background."""
COLOR_STD = 0.25
"""Standard deviation of a pixel's color around that of its object, on the scale [-1, 1]."""


class DecodedImage(NamedTuple):
    """The result of `Perception.decode`."""

    images: Tensor
    """uint8, shape (..., size, size, 3)."""
    labels: Tensor
    """uint8, shape (..., size, size): 0 for the background, and i + 1 for slot i."""


class Perception(nn.Module):
    """Patch features, a slot extractor, and decoders from slots to features and to images.

    Args:
        settings: The architecture.
        frame_size: Side of a frame, in pixels.
    """

    background_image: Tensor
    """uint8, shape (pixels, 3). Set by training."""
    pixel_positions: Tensor
    """(x, y) of each pixel in [-1, 1], shape (pixels, 2)."""

    def __init__(self, settings: PerceptionSettings, frame_size: int) -> None:
        super().__init__()
        self.settings = settings
        self.frame_size = frame_size
        num_channels = settings.features.num_channels
        self.features = PatchFeatures(settings.features, frame_size)
        self.extractor: Extractor = settings.extractor.build(num_channels, self.features.grid_size)
        self.feature_decoder = BroadcastDecoder(
            settings.extractor, num_channels, settings.feature_decoder_width, settings.num_feature_decoder_layers
        )
        self.image_decoder = BroadcastDecoder(
            settings.extractor, NUM_COLOR_CHANNELS, settings.image_decoder_width, NUM_IMAGE_DECODER_LAYERS
        )
        background_image = torch.zeros(frame_size * frame_size, NUM_COLOR_CHANNELS, dtype=torch.uint8)
        self.register_buffer("background_image", background_image)
        self.register_buffer("pixel_positions", compute_grid_positions(frame_size), persistent=False)

    def forward(self, frames: Tensor, state: ExtractorState | None = None) -> Extraction:
        """Extract the slots of consecutive frames.

        Args:
            frames: uint8, shape (batch, time, size, size, 3).
            state: The state after the preceding frames, or None at the start of an episode.
        """
        if frames.dtype != torch.uint8 or frames.shape[2:] != (self.frame_size, self.frame_size, NUM_COLOR_CHANNELS):
            raise UserError(
                f"frames must be uint8 with shape (batch, time, {self.frame_size}, {self.frame_size}, 3), got "
                f"{frames.dtype} {tuple(frames.shape)}. Resize them, and use RGB values from 0 to 255."
            )
        chunk_length = max(1, FRAMES_PER_CHUNK // len(frames))
        return extract_in_chunks(self._extract_chunk, frames.split(chunk_length, dim=1), state)

    def segment(self, frames: Tensor, by_colour: bool = True) -> Tensor:
        """Segment the frames of one episode.

        Args:
            frames: uint8, shape (time, size, size, 3).
            by_colour: Whether to refine the labels by pixel color, as in `compute_labels`.

        Returns:
            The labels of `compute_labels` as uint8, shape (time, size, size).
        """
        labels = []
        state = None
        for chunk in frames.split(FRAMES_PER_CHUNK):
            slots, attention, state = self(chunk[None], state)
            labels.append(self.compute_labels(chunk, slots[0], attention[0], by_colour).byte())
        return torch.cat(labels)

    def compute_labels(self, frames: Tensor, slots: Tensor, attention: Tensor, by_colour: bool = True) -> Tensor:
        """Assign each pixel to a slot or to the background.

        Without a background model, the masks are those of the feature decoder, as in the papers.

        Args:
            frames: uint8, shape (frames, size, size, 3).
            slots: Shape (frames, slots, slot_dim).
            attention: The extractor's attention, shape (frames, attention rows, patches).
            by_colour: Whether to weight the masks by the likelihood of the pixel's color.
                It requires prototypes with color channels, and is otherwise ignored.

        Returns:
            The index of each pixel's attention row, shape (frames, size, size).
        """
        extractor_settings = self.settings.extractor
        masks = attention
        if not extractor_settings.has_background:
            masks = self.feature_decoder(slots, self.extractor.patch_positions, None).log_masks.exp()
        if self.settings.uses_auxiliary_losses:
            # These masks are nearly uniform, so a slot gets the patches at which its mask peaks.
            std, mean = torch.std_mean(masks, 2, keepdim=True)
            masks = ((masks - mean) / (std + 1e-9)).clamp(min=0)
            masks[:, : extractor_settings.num_background_slots] = BACKGROUND_Z_SCORE
        grid_shape = (self.features.grid_size, self.features.grid_size)
        pixel_masks = functional.interpolate(masks.unflatten(2, grid_shape), size=self.frame_size, mode="bilinear")
        scores = pixel_masks.clamp(min=1e-12).log().flatten(2)
        prototypes = self.extractor.prototypes
        if by_colour and prototypes is not None and self.settings.features.color_weight != 0:
            scores = scores - self._compute_squared_color_errors(frames, prototypes) / (2 * COLOR_STD**2)
        return scores.max(1).indices.unflatten(1, (self.frame_size, self.frame_size))

    def decode(self, slots: Tensor, excluded_slots: Sequence[int] = ()) -> DecodedImage:
        """Decode slots to images.

        Args:
            slots: The extractor's slots, shape (..., slots, slot_dim).
            excluded_slots: Indices of the slots to leave out.
        """
        position_chunks = self.pixel_positions.split(PIXELS_PER_CHUNK)
        background_chunks = normalize_colors(self.background_image).split(PIXELS_PER_CHUNK)
        colors = []
        labels = []
        for frame_slots in slots.reshape(-1, 1, *slots.shape[-2:]):
            for positions, background in zip(position_chunks, background_chunks, strict=True):
                output = self.image_decoder(frame_slots, positions, background, excluded_slots)
                colors.append(quantize_colors(output.values))
                labels.append(output.log_masks.max(1).indices.byte())
        image_shape = (*slots.shape[:-2], self.frame_size, self.frame_size)
        images = torch.cat(colors, 1).view(*image_shape, NUM_COLOR_CHANNELS)
        return DecodedImage(images, torch.cat(labels, 1).view(image_shape))

    def decode_features(self, slots: Tensor, patch_indices: Tensor) -> DecoderOutput:
        """Reconstruct the features of selected patches.

        Args:
            slots: Shape (batch, slots, slot_dim).
            patch_indices: Row-major indices, shape (patches,).
        """
        background = self.extractor.background_features
        if background is not None:
            background = background[patch_indices]
        return self.feature_decoder(slots, self.extractor.patch_positions[patch_indices], background)

    def list_digest_items(self) -> list[DigestItem]:
        """List the tensors and setting values that determine the slots."""
        items = [self.frame_size, *self.features.list_digest_items(), *self.extractor.list_digest_items()]
        if self.settings.extractor.uses_patch_centroids:
            items.append(self.background_image)
        return items

    def _extract_chunk(self, frames: Tensor, state: ExtractorState | None) -> Extraction:
        patch_centroids = None
        if self.settings.extractor.uses_patch_centroids:
            patch_centroids = self._compute_patch_centroids(frames)
        return self.extractor(self.features(frames), state, patch_centroids)

    def _compute_patch_centroids(self, frames: Tensor) -> Tensor:
        """Return the centroid of each patch's foreground pixels, shape (batch, time, patches, 2)."""
        differences = frames.flatten(0, 1).flatten(1, 2).float() - self.background_image
        # The constant makes the centroid of a background patch its center.
        weights = differences.abs() @ self.pixel_positions.new_ones(NUM_COLOR_CHANNELS, 1) + 0.1
        moments = torch.cat([weights, weights * self.pixel_positions], -1)
        moment_maps = moments.unflatten(1, (self.frame_size, self.frame_size)).permute(0, 3, 1, 2)
        patch_moments = functional.avg_pool2d(moment_maps, self.settings.features.patch_size).flatten(2).mT
        return (patch_moments[..., 1:] / patch_moments[..., :1]).unflatten(0, frames.shape[:2])

    def _compute_squared_color_errors(self, frames: Tensor, prototypes: Tensor) -> Tensor:
        """Compare each pixel with the background and with each object's nearest prototype.

        Returns:
            Shape (frames, 1 + objects, pixels).
        """
        colors = normalize_colors(frames).flatten(1, 2)
        background_errors = (colors - normalize_colors(self.background_image)).square().sum(-1)
        prototype_colors = prototypes[..., COLOR_CHANNELS] / self.settings.features.color_weight
        distances = torch.cdist(prototype_colors.flatten(0, 1).expand(len(frames), -1, -1), colors)
        object_errors = distances.unflatten(1, prototypes.shape[:2]).amin(2).square()
        return torch.cat([background_errors[:, None], object_errors], 1)
