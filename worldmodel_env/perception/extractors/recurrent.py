"""A recurrent slot attention baseline in the style of SAVi and VideoSAUR."""

from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from worldmodel_env.networks import (
    AttentionScope,
    SpaceTimeLayer,
    build_feed_forward,
    build_mlp,
    compute_sinusoidal_encoding,
)
from worldmodel_env.perception.digest import DigestItem, list_tensors
from worldmodel_env.perception.extractors.interface import (
    BaseExtractorSettings,
    Extraction,
    Extractor,
    ExtractorState,
)
from worldmodel_env.validation import Dimension, check_attention_heads, validated_dataclass


@validated_dataclass
class RecurrentExtractorSettings(BaseExtractorSettings):
    """Slot attention whose initial slots are predicted from the slots of the preceding frames."""

    num_iterations: Dimension = 2
    """Number of slot attention iterations per frame. The first frame has one more."""
    num_heads: Dimension = 2
    """Number of attention heads of the predictor. It must divide `width`."""
    predictor: Literal["transformer", "statm"] = "transformer"
    """`transformer` reads the previous frame, as in SAVi. `statm` reads `window` frames, as in STATM."""
    kind: Literal["recurrent"] = "recurrent"
    """Selects this variant."""

    def __post_init__(self) -> None:
        check_attention_heads(self.width, self.num_heads)

    def build(self, num_channels: int, grid_size: int) -> RecurrentExtractor:
        """Build the extractor for a `grid_size` x `grid_size` feature map with `num_channels` channels."""
        return RecurrentExtractor(self, num_channels, grid_size)


class RecurrentExtractor(Extractor):
    """The recurrent baseline.

    The first slots of an episode are sampled, so an object's slot index varies between episodes.
    The memory of its state is the slots of the latest frames, each (batch, slots, width).
    """

    settings: RecurrentExtractorSettings

    def __init__(self, settings: RecurrentExtractorSettings, num_channels: int, grid_size: int) -> None:
        super().__init__(settings, num_channels, grid_size)
        width = settings.width
        is_statm = settings.predictor == "statm"
        self.memory_length = settings.window if is_statm else 1
        self.key_value_projection = nn.Sequential(
            build_mlp(num_channels, width, width), nn.LayerNorm(width), nn.Linear(width, 2 * width)
        )
        self.initial_mean = nn.Parameter(torch.zeros(width))
        self.initial_log_std = nn.Parameter(torch.zeros(width))
        self.query_projection = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width))
        self.gru = nn.GRUCell(width, width)
        self.feed_forward = build_feed_forward(width)
        scopes: tuple[AttentionScope, ...] = ("relation", "temporal") if is_statm else ("relation",)
        self.predictor = SpaceTimeLayer(scopes, width, settings.num_heads)
        self._rng = np.random.default_rng(0)

    def forward(
        self, features: Tensor, state: ExtractorState | None = None, patch_centroids: Tensor | None = None
    ) -> Extraction:
        """Extract slots from `features` frame by frame, initializing each frame with the predicted slots."""
        num_frames, memory = state or ExtractorState(num_frames=0, memory=())
        slot_sequence = []
        attention_sequence = []
        for keys_and_values in self.key_value_projection(features).unbind(1):
            keys, values = keys_and_values.chunk(2, -1)
            if num_frames == 0:
                slots = self._sample_initial_slots(len(features))
                num_iterations = self.settings.num_iterations + 1
            else:
                slots = self._predict_slots(torch.stack(memory, 1))
                num_iterations = self.settings.num_iterations
            for _ in range(num_iterations):
                slots, attention = self._apply_slot_attention(slots, keys, values)
            memory = (*memory, slots)[-self.memory_length :]
            num_frames += 1
            slot_sequence.append(slots)
            attention_sequence.append(attention)
        next_state = ExtractorState(num_frames, memory)
        return Extraction(torch.stack(slot_sequence, 1), torch.stack(attention_sequence, 1), next_state)

    def list_digest_items(self) -> list[DigestItem]:
        settings = self.settings
        sizes = [settings.num_slots, settings.num_iterations, settings.num_heads, self.memory_length]
        return [settings.kind, *sizes, *list_tensors(self)]

    def _apply_slot_attention(self, slots: Tensor, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        queries = self.query_projection(slots) * keys.shape[-1] ** -0.5
        attention = (queries @ keys.mT).softmax(1)
        updates = attention @ values / (attention.sum(-1, keepdim=True) + 1e-6)
        slots = self.gru(updates.flatten(0, 1), slots.flatten(0, 1)).view_as(slots)
        return slots + self.feed_forward(slots), attention

    def _predict_slots(self, past_slots: Tensor) -> Tensor:
        """Map (batch, time, slots, width) to the initial slots of the next frame."""
        lags = torch.arange(past_slots.shape[1], device=past_slots.device).flip(0)
        lag_encoding = compute_sinusoidal_encoding(lags, self.settings.width)
        # The subtraction leaves the latest slots unchanged.
        tokens = past_slots + (lag_encoding - lag_encoding[-1])[:, None]
        return self.predictor(tokens, None, -1)[:, 0]

    def _sample_initial_slots(self, batch_size: int) -> Tensor:
        shape = (batch_size, self.settings.num_slots, self.settings.width)
        noise = torch.from_numpy(self._rng.standard_normal(shape, np.float32)).to(self.initial_mean)
        return self.initial_mean + self.initial_log_std.exp() * noise
