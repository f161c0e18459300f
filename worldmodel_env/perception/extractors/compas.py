"""The COMPAS slot extractor (section 3.1 of the paper): slot attention with causal temporal attention."""

from dataclasses import field
from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from worldmodel_env.networks import (
    build_feed_forward,
    build_mlp,
    compute_sinusoidal_encoding,
    compute_window_bias,
)
from worldmodel_env.perception.digest import DigestItem, list_tensors
from worldmodel_env.perception.extractors.interface import (
    BaseExtractorSettings,
    Extraction,
    Extractor,
    ExtractorState,
    extract_in_chunks,
)
from worldmodel_env.perception.geometry import GEOMETRY_DIM, SKEW_DIM, compute_geometry
from worldmodel_env.validation import Dimension, check_attention_heads, validated_dataclass

BackgroundModel = Literal["none", "static", "static_with_prototypes"]


@validated_dataclass
class GeometricRepresentation:
    """A slot is the position and shape of its attention map."""

    background: BackgroundModel = "static_with_prototypes"
    """`static` explains the background by a fixed image. Prototypes also supervise the attention."""
    angular_moments: Literal["fourth", "third_and_fourth"] = "fourth"
    """The third moment adds two values, which give the orientation of an asymmetric object."""
    resolution: Literal["patch", "pixel"] = "patch"
    """`pixel` locates the foreground within each patch, so that thin objects move continuously."""
    kind: Literal["geometric"] = "geometric"
    """Selects this variant."""


@validated_dataclass
class LatentRepresentation:
    """A slot is the output token of the last block."""

    background: BackgroundModel = "static_with_prototypes"
    """`static` explains the background by a fixed image. Prototypes also supervise the attention."""
    kind: Literal["latent"] = "latent"
    """Selects this variant."""


@validated_dataclass
class AutoregressiveRepresentation:
    """The paper's latent slots, without a background model.

    After the first window, every block attends to the output slots of the preceding frames.
    """

    kind: Literal["autoregressive"] = "autoregressive"
    """Selects this variant."""

    @property
    def background(self) -> BackgroundModel:
        """The slots explain the whole image."""
        return "none"


SlotRepresentation = Annotated[
    GeometricRepresentation | LatentRepresentation | AutoregressiveRepresentation,
    Field(discriminator="kind"),
]


@validated_dataclass
class CompasExtractorSettings(BaseExtractorSettings):
    """The COMPAS extractor, whose blocks alternate slot attention and temporal attention."""

    num_blocks: Dimension = 2
    """Number of blocks."""
    num_heads: Dimension = 2
    """Number of temporal attention heads. It must divide `width`."""
    representation: SlotRepresentation = field(default_factory=GeometricRepresentation)
    """What a slot holds."""
    num_prototypes: Dimension = 1
    """Number of prototypes per slot, if there are prototypes. Set by training."""
    aggregation: Literal["mean", "sum"] = "mean"
    """How slot attention pools the keys of a slot's patches."""
    query_normalization: Literal["layer_norm", "none"] = "layer_norm"
    """Normalization of the slots before the query projection."""
    position_encoding: Literal["learned", "none"] = "none"
    """`learned` adds row and column embeddings to the keys, to separate objects that look alike."""
    time_encoding: Literal["relative", "sinusoidal", "none"] = "relative"
    """`relative` learns an attention bias per time lag. `sinusoidal` is added to the initial slots."""
    slot_encoding: Literal["learned", "none"] = "learned"
    """The embedding that distinguishes the initial slots. `none` is an ablation of the paper."""
    temporal_attention: Literal["causal", "none"] = "causal"
    """The layer that follows each slot attention. `none` processes each frame independently."""
    kind: Literal["compas"] = "compas"
    """Selects this variant."""

    def __post_init__(self) -> None:
        check_attention_heads(self.width, self.num_heads)

    def build(self, num_channels: int, grid_size: int) -> CompasExtractor:
        """Build the extractor for a `grid_size` x `grid_size` feature map with `num_channels` channels."""
        return CompasExtractor(self, num_channels, grid_size)

    @property
    def slot_dim(self) -> int:
        if not self.is_geometric:
            return self.width
        return GEOMETRY_DIM + SKEW_DIM if self.has_skew else GEOMETRY_DIM

    @property
    def is_geometric(self) -> bool:
        return self.representation.kind == "geometric"

    @property
    def uses_patch_centroids(self) -> bool:
        return self.representation.kind == "geometric" and self.representation.resolution == "pixel"

    @property
    def has_background(self) -> bool:
        return self.representation.background != "none"

    @property
    def has_prototypes(self) -> bool:
        return self.representation.background == "static_with_prototypes"

    @property
    def has_skew(self) -> bool:
        """Whether a slot includes the third angular moment."""
        return self.representation.kind == "geometric" and self.representation.angular_moments == "third_and_fourth"

    @property
    def is_autoregressive(self) -> bool:
        """Whether output slots are fed back to the temporal layers."""
        return self.representation.kind == "autoregressive"

    @property
    def num_temporal_layers(self) -> int:
        """Number of blocks, from the first, that have a temporal layer."""
        if self.temporal_attention == "none":
            return 0
        # Geometry is computed from the last attention map, so a layer after it would be unused.
        return self.num_blocks - 1 if self.is_geometric else self.num_blocks


class SlotAttentionLayer(nn.Module):
    """Equation 2: slots compete for patches, whose keys also serve as the values."""

    def __init__(self, settings: CompasExtractorSettings) -> None:
        super().__init__()
        width = settings.width
        self.aggregation = settings.aggregation
        self.query_norm = nn.LayerNorm(width) if settings.query_normalization == "layer_norm" else nn.Identity()
        self.query_projection = nn.Linear(width, width)
        self.feed_forward = build_feed_forward(width)

    def forward(self, tokens: Tensor, keys: Tensor) -> tuple[Tensor, Tensor]:
        """Update the slots from the patches of their frame.

        Args:
            tokens: Shape (batch, time, slots, width).
            keys: Shape (batch, time, patches, width).

        Returns:
            The updated tokens, and the attention, shape (batch, time, slots, patches).
        """
        queries = self.query_projection(self.query_norm(tokens)) * keys.shape[-1] ** -0.5
        attention = (queries @ keys.mT).softmax(-2)
        updates = attention @ keys
        if self.aggregation == "mean":
            updates = updates / (attention.sum(-1, keepdim=True) + 1e-3)
        return tokens + self.feed_forward(updates), attention


class TemporalAttentionLayer(nn.Module):
    """Equation 3: a transformer layer in which each slot attends to its last `window` tokens."""

    relative_position_bias: Tensor

    def __init__(self, settings: CompasExtractorSettings) -> None:
        super().__init__()
        width = settings.width
        self.num_heads = settings.num_heads
        self.norm = nn.LayerNorm(width)
        self.qkv_projection = nn.Linear(width, 3 * width)
        self.attention_output = nn.Linear(width, width)
        self.feed_forward = build_feed_forward(width)
        bias = torch.zeros(settings.num_heads, settings.window)
        self.relative_position_bias = nn.Parameter(bias) if settings.time_encoding == "relative" else nn.Buffer(bias)

    def forward(self, sequence: Tensor, num_queries: int) -> Tensor:
        """Map (batch, slots, time, width) to the outputs of the last `num_queries` time steps."""
        qkv = self.qkv_projection(self.norm(sequence)).unflatten(-1, (3, self.num_heads, -1))
        queries, keys, values = qkv.permute(3, 0, 1, 4, 2, 5)  # Each (batch, slots, heads, time, head_dim).
        bias = compute_window_bias(self.relative_position_bias, num_queries, sequence.shape[2])
        attended = functional.scaled_dot_product_attention(queries[..., -num_queries:, :], keys, values, bias)
        tokens = sequence[:, :, -num_queries:] + self.attention_output(attended.transpose(2, 3).flatten(3))
        return tokens + self.feed_forward(tokens)


class CompasExtractor(Extractor):
    """The COMPAS extractor.

    The memory of its state has one tensor per temporal layer: the layer's latest inputs, shape
    (batch, slots, window - 1 or fewer, width). If autoregressive, the latest output slots follow.
    """

    settings: CompasExtractorSettings

    def __init__(self, settings: CompasExtractorSettings, num_channels: int, grid_size: int) -> None:
        super().__init__(settings, num_channels, grid_size)
        width = settings.width
        if settings.has_prototypes:
            self.prototypes = torch.zeros(settings.num_slots, settings.num_prototypes, num_channels)
        if settings.has_background:
            self.key_mlp = build_mlp(2 * num_channels, width, width)
        else:
            self.key_mlp = build_mlp(num_channels, width)
        if settings.position_encoding == "learned":
            self.position_embedding = nn.Parameter(0.1 * torch.randn(2, grid_size, width))
        self.initial_token = nn.Parameter(torch.zeros(width))
        self.slot_embedding = nn.Parameter(torch.randn(settings.num_background_slots + settings.num_slots, width))
        self.slot_layers = nn.ModuleList(SlotAttentionLayer(settings) for _ in range(settings.num_blocks))
        self.temporal_layers = nn.ModuleList(
            TemporalAttentionLayer(settings) for _ in range(settings.num_temporal_layers)
        )

    def forward(
        self, features: Tensor, state: ExtractorState | None = None, patch_centroids: Tensor | None = None
    ) -> Extraction:
        """Extract slots from `features`. If autoregressive, frames after the first window are processed singly."""
        if not self.settings.is_autoregressive:
            return self._extract_chunk(features, state, patch_centroids)
        # The frames of the first window are processed in parallel, and later frames one at a time.
        num_frames = features.shape[1]
        num_past_frames = 0 if state is None else state.num_frames
        first_chunk_length = min(num_frames, max(1, self.settings.window - num_past_frames))
        chunk_lengths = [first_chunk_length] + [1] * (num_frames - first_chunk_length)
        return extract_in_chunks(self._extract_chunk, features.split(chunk_lengths, 1), state)

    def list_digest_items(self) -> list[DigestItem]:
        settings = self.settings
        unused_tensors = [self.prototypes]
        if settings.slot_encoding == "none":
            unused_tensors.append(self.slot_embedding)
        if settings.is_geometric:
            unused_tensors += list_tensors(self.slot_layers[-1].get_submodule("feed_forward"))
        # The other settings are implied by the number and the shapes of the tensors.
        items: list[DigestItem] = [settings.kind, settings.is_geometric]
        if not settings.is_geometric or settings.num_blocks > 1:
            items.append(settings.aggregation)
        if settings.time_encoding == "sinusoidal":
            items += [settings.time_encoding, settings.window]
        if settings.num_temporal_layers > 0:
            items.append(settings.is_autoregressive)
        return items + list_tensors(self, excluded=unused_tensors)

    def _extract_chunk(
        self, features: Tensor, state: ExtractorState | None, patch_centroids: Tensor | None = None
    ) -> Extraction:
        settings = self.settings
        batch_size, num_frames = features.shape[:2]
        num_past_frames = 0 if state is None else state.num_frames
        attends_to_outputs = settings.is_autoregressive and num_past_frames >= settings.window
        keys = self._compute_keys(features)
        tokens = self._create_initial_tokens(batch_size, num_past_frames, num_frames)

        sequences = []
        for block_index, slot_layer in enumerate(self.slot_layers):
            tokens, attention = slot_layer(tokens, keys)
            if block_index < len(self.temporal_layers):
                sequence = _prepend_memory(tokens, state, -1 if attends_to_outputs else block_index)
                sequences.append(sequence)
                tokens = self.temporal_layers[block_index](sequence, num_frames).transpose(1, 2)
        if settings.is_autoregressive:
            sequences.append(_prepend_memory(tokens, state, -1))

        memory = tuple(sequence[:, :, max(0, sequence.shape[2] - settings.window + 1) :] for sequence in sequences)
        slots = self._compute_slots(tokens, attention, patch_centroids)
        return Extraction(slots, attention, ExtractorState(num_past_frames + num_frames, memory))

    def _compute_keys(self, features: Tensor) -> Tensor:
        if self.background_features is not None:
            features = torch.cat([features, features - self.background_features], -1)
        input_layer, *other_layers = self.key_mlp
        keys = input_layer(features)
        if self.settings.position_encoding == "learned":
            row_embedding, column_embedding = self.position_embedding
            keys = keys + (row_embedding[:, None] + column_embedding).flatten(0, 1)
        for layer in other_layers:
            keys = layer(keys)
        return keys

    def _create_initial_tokens(self, batch_size: int, num_past_frames: int, num_frames: int) -> Tensor:
        """Equation 1. Return shape (batch, time, slots, width)."""
        settings = self.settings
        is_embedded = settings.slot_encoding == "learned"
        slot_embedding = self.slot_embedding if is_embedded else torch.zeros_like(self.slot_embedding)
        tokens = (self.initial_token + slot_embedding).expand(batch_size, num_frames, -1, -1)
        if settings.time_encoding != "sinusoidal":
            return tokens
        frame_indices = torch.arange(num_past_frames, num_past_frames + num_frames, device=tokens.device)
        # After the first window, each new frame is the last of its window.
        window_indices = frame_indices.clamp(max=settings.window - 1)
        return tokens + compute_sinusoidal_encoding(window_indices, settings.width)[:, None]

    def _compute_slots(self, tokens: Tensor, attention: Tensor, patch_centroids: Tensor | None) -> Tensor:
        first_object_index = self.settings.num_background_slots
        if not self.settings.is_geometric:
            return tokens[:, :, first_object_index:]
        if self.prototypes is not None:
            # Only the prototypes train the attention, so that the decoder cannot bias the geometry.
            attention = attention.detach()
        positions = self.patch_positions if patch_centroids is None else patch_centroids
        return compute_geometry(attention[:, :, first_object_index:], positions, self.settings.has_skew)


def _prepend_memory(tokens: Tensor, state: ExtractorState | None, memory_index: int) -> Tensor:
    """Map (batch, time, slots, width) to (batch, slots, past time + time, width)."""
    sequence = tokens.transpose(1, 2)
    return sequence if state is None else torch.cat([state.memory[memory_index], sequence], 2)
