"""A spatial broadcast decoder from slots to features or colors."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from worldmodel_env.networks import build_mlp
from worldmodel_env.perception.extractors import BaseExtractorSettings
from worldmodel_env.perception.geometry import POSITION_DIM

GEOMETRY_SCALE = 6.0
"""Objects are small relative to the image, so offsets and shapes are scaled to about unit size."""
NUM_FREQUENCIES = 5
"""Number of octaves in the Fourier features of a position."""


class DecoderOutput(NamedTuple):
    """The result of `BroadcastDecoder.forward`."""

    values: Tensor
    """Shape (batch, points, channels)."""
    log_masks: Tensor
    """Log mixture weights, shape (batch, slots, points). A background, if any, is slot 0."""


class BroadcastDecoder(nn.Module):
    """Predicts each slot's value and mask logit at each point with one shared MLP, and mixes them.

    Args:
        settings: Settings of the extractor whose slots are decoded.
        num_channels: Number of output channels.
        width: Width of the hidden layers.
        num_layers: Number of hidden layers after the input projection.
    """

    def __init__(self, settings: BaseExtractorSettings, num_channels: int, width: int, num_layers: int) -> None:
        super().__init__()
        self.appearance_embedding: nn.Parameter | None = None
        position_dim = 2 * POSITION_DIM * NUM_FREQUENCIES
        if settings.is_geometric:
            # A geometric slot does not encode appearance, so each slot index learns one.
            self.appearance_embedding = nn.Parameter(torch.randn(settings.num_slots, width))
            position_dim = POSITION_DIM
        self.slot_projection = nn.Linear(settings.slot_dim, width)
        self.position_projection = nn.Linear(position_dim, width, bias=False)
        hidden_sizes = [width] * (num_layers + 1)
        self.mlp = build_mlp(*hidden_sizes, num_channels + 1)

    def forward(
        self,
        slots: Tensor,
        positions: Tensor,
        background: Tensor | None,
        excluded_slots: Sequence[int] = (),
    ) -> DecoderOutput:
        """Decode slots at the given points.

        Args:
            slots: Shape (batch, slots, slot_dim).
            positions: (x, y) in [-1, 1], shape (points, 2).
            background: Shape (points, channels). If None, the slots explain every point.
            excluded_slots: Indices of the slots to leave out. Requires `background`.
        """
        hidden = self._embed_inputs(slots, positions)
        if background is None:
            return self._decode_without_background(hidden)
        outputs = self.mlp(hidden)
        mask_logits = functional.pad(outputs[..., -1], (0, 0, 1, 0))  # The background's logit is 0.
        for slot_index in excluded_slots:
            mask_logits[:, 1 + slot_index] = -torch.inf
        log_masks = mask_logits.log_softmax(1)
        masks = log_masks.exp()[..., None]
        values = masks[:, 0] * background + (masks[:, 1:] * outputs[..., :-1]).sum(1)
        return DecoderOutput(values, log_masks)

    def _embed_inputs(self, slots: Tensor, positions: Tensor) -> Tensor:
        """Return the input of the MLP, shape (batch, slots, points, width)."""
        if self.appearance_embedding is None:
            slot_codes = self.slot_projection(slots)
            position_codes = self.position_projection(_compute_fourier_features(positions))
        else:
            slot_codes = self.appearance_embedding + self.slot_projection(slots * GEOMETRY_SCALE)
            # The projection is linear, so this makes positions relative to the slot's centroid.
            centroids = slots[..., :POSITION_DIM]
            slot_codes = slot_codes - self.position_projection(GEOMETRY_SCALE * centroids)
            position_codes = self.position_projection(GEOMETRY_SCALE * positions)
        return functional.silu(slot_codes[:, :, None] + position_codes)

    def _decode_without_background(self, hidden: Tensor) -> DecoderOutput:
        """Mix the slots before the linear output layer, which dominates the cost at 384 channels."""
        *hidden_layers, output_layer = self.mlp
        assert isinstance(output_layer, nn.Linear)
        for layer in hidden_layers:
            hidden = layer(hidden)
        log_masks = (hidden @ output_layer.weight[-1]).log_softmax(1)
        mixture = (log_masks.exp()[..., None] * hidden).sum(1)
        return DecoderOutput(output_layer(mixture)[..., :-1], log_masks)


def _compute_fourier_features(positions: Tensor) -> Tensor:
    frequencies = 2 ** torch.arange(-1.0, NUM_FREQUENCIES - 1).to(positions)
    angles = (positions[..., None] * torch.pi * frequencies).flatten(1)
    return torch.cat([angles.sin(), angles.cos()], 1)
