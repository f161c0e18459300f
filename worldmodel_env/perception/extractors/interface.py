"""The interface of slot extractors and of their settings."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import astuple
from typing import NamedTuple

import torch
from torch import Tensor, nn

from worldmodel_env.perception.digest import DigestItem, list_tensors
from worldmodel_env.perception.geometry import compute_grid_positions
from worldmodel_env.validation import Dimension, validated_dataclass


class ExtractorState(NamedTuple):
    """The recurrent state of an `Extractor` within an episode."""

    num_frames: int
    """Number of frames that have been processed."""
    memory: tuple[Tensor, ...]
    """Any tensors whose first axis is the batch."""


class Extraction(NamedTuple):
    """The result of `Extractor.forward`."""

    slots: Tensor
    """Shape (batch, time, slots, slot_dim)."""
    attention: Tensor
    """Shape (batch, time, background slots + slots, patches). It sums to 1 over axis 2."""
    state: ExtractorState
    """The state after the last frame."""


@validated_dataclass
class BaseExtractorSettings(ABC):
    """The settings of every extractor. A subclass adds a `kind` field with a unique literal value.

    The properties describe the slots to the decoders and to training. Their defaults are those of
    latent slots that explain the whole image.
    """

    num_slots: Dimension = 7
    """Number of object slots. With prototypes, it is the maximum, and training sets the number."""
    width: Dimension = 32
    """Hidden width, which is also the size of a latent slot."""
    window: Dimension = 4
    """Number of frames in the temporal context, and in a training clip."""

    @abstractmethod
    def build(self, num_channels: int, grid_size: int) -> Extractor:
        """Create an untrained extractor for `grid_size` ** 2 patches of `num_channels` features."""

    @property
    def slot_dim(self) -> int:
        """Size of a slot."""
        return self.width

    @property
    def is_geometric(self) -> bool:
        """Whether a slot holds the values of `compute_geometry`."""
        return False

    @property
    def uses_patch_centroids(self) -> bool:
        """Whether `Extractor.forward` receives `patch_centroids`."""
        return False

    @property
    def has_background(self) -> bool:
        """Whether the first attention row belongs to a static background, which has no slot."""
        return False

    @property
    def has_prototypes(self) -> bool:
        """Whether prototypes supervise the attention. It requires a `num_prototypes` field."""
        return False

    @property
    def num_background_slots(self) -> int:
        """Number of attention rows before those of the objects."""
        return 1 if self.has_background else 0


class Extractor(nn.Module, ABC):
    """Maps patch features to slots, causally.

    Args:
        settings: The architecture.
        num_channels: Length of a feature vector.
        grid_size: Number of patches per side.
    """

    patch_positions: Tensor
    """(x, y) of each patch center in [-1, 1], shape (patches, 2)."""
    background_features: Tensor | None
    """Shape (patches, channels), if the settings have a background. Set by training."""
    prototypes: Tensor | None
    """Shape (slots, prototypes, channels), if the settings have prototypes. Set by training."""

    def __init__(self, settings: BaseExtractorSettings, num_channels: int, grid_size: int) -> None:
        super().__init__()
        self.settings = settings
        self.register_buffer("patch_positions", compute_grid_positions(grid_size), persistent=False)
        self.register_buffer("background_features", None)
        self.register_buffer("prototypes", None)
        if settings.has_background:
            self.background_features = torch.zeros(grid_size * grid_size, num_channels)

    @abstractmethod
    def forward(
        self, features: Tensor, state: ExtractorState | None = None, patch_centroids: Tensor | None = None
    ) -> Extraction:
        """Extract slots. The result must not depend on how an episode is split into calls.

        Args:
            features: Shape (batch, time, patches, channels).
            state: The state after the preceding frames, or None at the start of an episode.
            patch_centroids: (x, y) of the foreground in each patch, shape (batch, time, patches, 2).
                None stands for `patch_positions`.
        """

    def list_digest_items(self) -> list[DigestItem]:
        """List the tensors and setting values that determine the slots, for the fingerprint.

        The default is all of them. Override it if `forward` ignores some.
        """
        return [json.dumps(astuple(self.settings)), *list_tensors(self)]


def extract_in_chunks(
    extract_chunk: Callable[[Tensor, ExtractorState | None], Extraction],
    chunks: Sequence[Tensor],
    state: ExtractorState | None,
) -> Extraction:
    """Call `extract_chunk(chunk, state)` on consecutive chunks, and concatenate the results in time."""
    extractions = []
    for chunk in chunks:
        extraction = extract_chunk(chunk, state)
        extractions.append(extraction)
        state = extraction.state
    slots = torch.cat([extraction.slots for extraction in extractions], 1)
    attention = torch.cat([extraction.attention for extraction in extractions], 1)
    return Extraction(slots, attention, extractions[-1].state)
