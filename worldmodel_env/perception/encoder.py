"""Encodes frames and proprioception as the normalized tokens that dynamics and agents read."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from worldmodel_env.errors import UserError
from worldmodel_env.perception.digest import hash_items, list_tensors
from worldmodel_env.perception.extractors import ExtractorState
from worldmodel_env.perception.features import normalize_colors
from worldmodel_env.perception.geometry import POSITION_DIM
from worldmodel_env.perception.normalizer import Normalizer
from worldmodel_env.perception.perception import DecodedImage, Perception
from worldmodel_env.perception.settings import PerceptionSettings
from worldmodel_env.perception.tracker import Tracker, TrackerState
from worldmodel_env.spaces import SLOT_LIMIT


class EncoderState(NamedTuple):
    """The recurrent state of an `Encoder` within an episode."""

    extractor: ExtractorState
    tracker: TrackerState | None


class Encoder(nn.Module):
    """Maps frames and proprioception to normalized tokens, and tokens to images.

    The object slots are the first tokens. Proprioception follows, zero-padded and split into
    tokens of the same size.

    Args:
        settings: The architecture.
        frame_size: Side of a frame, in pixels.
        proprio_size: Length of the proprioception vector, or 0.
    """

    is_rigid: Tensor
    """Whether each object is a rigid body, unlike a robot arm. Shape (objects,). Set by training."""

    def __init__(self, settings: PerceptionSettings, frame_size: int, proprio_size: int) -> None:
        super().__init__()
        self.num_objects = settings.extractor.num_slots
        self.slot_dim = settings.extractor.slot_dim
        self.proprio_size = proprio_size
        self.perception = Perception(settings, frame_size)
        self.slot_normalizer = Normalizer(self.num_objects, self.slot_dim)
        self.proprio_normalizer = Normalizer(proprio_size)
        self.register_buffer("is_rigid", torch.zeros(self.num_objects, dtype=torch.bool))
        self.tracker: Tracker | None = None
        if settings.has_tracker:
            num_tokens = self.num_objects + math.ceil(proprio_size / self.slot_dim)
            self.tracker = Tracker(self.num_objects, self.slot_dim, num_tokens, settings.tracker_width)

    def forward(
        self, frames: Any, proprio: Any = None, state: EncoderState | None = None
    ) -> tuple[Tensor, EncoderState]:
        """Encode consecutive frames.

        Args:
            frames: uint8 array or tensor, shape (batch, time, size, size, 3).
            proprio: Shape (batch, time, proprio_size). Required if `proprio_size` is not 0.
            state: The state after the preceding frames, or None at the start of an episode.

        Returns:
            The tokens, shape (batch, time, tokens, slot_dim), and the next state.
        """
        extractor_state, tracker_state = state or (None, None)
        extraction = self.perception(self._convert_to_tensor(frames), extractor_state)
        measured_tokens = self.normalize(extraction.slots, proprio)
        tokens, tracker_state = self.apply_tracker(measured_tokens, tracker_state)
        return tokens, EncoderState(extraction.state, tracker_state)

    def encode_images(self, frames: Any) -> Tensor:
        """Encode independent images, such as goals, with proprioception at its mean.

        Args:
            frames: uint8, shape (batch, size, size, 3).

        Returns:
            The tokens, shape (batch, tokens, slot_dim).
        """
        mean_proprio = self.proprio_normalizer.mean.expand(len(frames), 1, -1)
        tokens, _ = self(frames[:, None], mean_proprio)
        return tokens[:, 0]

    def calibrate(self, slots: Tensor, proprio: Tensor) -> None:
        """Fit the normalizers.

        Args:
            slots: The extractor's slots, shape (frames, objects, slot_dim).
            proprio: Shape (frames, proprio_size).
        """
        self.slot_normalizer.fit(slots)
        self.proprio_normalizer.fit(proprio)
        settings = self.perception.settings
        if settings.extractor.is_geometric:
            self.slot_normalizer.scale[POSITION_DIM] /= settings.size_weight
            self.slot_normalizer.scale[POSITION_DIM + 1 :] /= settings.shape_weight

    def normalize(self, slots: Tensor, proprio: Any) -> Tensor:
        """Convert the extractor's slots and proprioception to normalized tokens.

        Args:
            slots: Shape (..., objects, slot_dim).
            proprio: Shape (..., proprio_size). Ignored if `proprio_size` is 0.

        Returns:
            Shape (..., tokens, slot_dim).
        """
        object_tokens = self.slot_normalizer(slots)
        if self.proprio_size == 0:
            return object_tokens
        expected_shape = (*slots.shape[:-2], self.proprio_size)
        actual_shape = None if proprio is None else tuple(np.shape(proprio))
        if actual_shape != expected_shape:
            raise UserError(
                f"proprio must have shape {expected_shape}, got {actual_shape}. "
                "This model requires proprioception with every frame."
            )
        values = self._convert_to_tensor(proprio).float()
        if not values.isfinite().all():
            raise UserError("proprio contains NaN or infinity. Pass finite numbers.")
        padding = -self.proprio_size % self.slot_dim
        padded_values = functional.pad(self.proprio_normalizer(values), (0, padding))
        return torch.cat([object_tokens, padded_values.unflatten(-1, (-1, self.slot_dim))], -2)

    def apply_tracker(
        self, measured_tokens: Tensor, state: TrackerState | None = None
    ) -> tuple[Tensor, TrackerState | None]:
        """Filter the object slots with the tracker, if there is one.

        Args:
            measured_tokens: The result of `normalize`, shape (batch, time, tokens, slot_dim).
            state: The tracker's state after the preceding frames, or None.

        Returns:
            Tokens of the same shape, and the tracker's next state.
        """
        if self.tracker is None:
            return measured_tokens, None
        slots, state = self.tracker(measured_tokens[:, :, : self.num_objects], state)
        proprio_tokens = measured_tokens[:, :, self.num_objects :]
        return torch.cat([slots.clamp(-SLOT_LIMIT, SLOT_LIMIT), proprio_tokens], 2), state

    def decode(self, tokens: Tensor, excluded_slots: Sequence[int] = ()) -> DecodedImage:
        """Decode tokens to images, without gradients with respect to the tokens.

        Args:
            tokens: Shape (..., tokens, slot_dim).
            excluded_slots: Indices of the objects to leave out.
        """
        return self.perception.decode(self._recover_slots(tokens).detach(), excluded_slots)

    def decode_pixels(self, tokens: Tensor, pixel_indices: Tensor) -> Tensor:
        """Decode selected pixels, differentiably.

        Args:
            tokens: Shape (batch, tokens, slot_dim).
            pixel_indices: Row-major indices, shape (pixels,).

        Returns:
            Colors on the scale [-1, 1], shape (batch, pixels, 3).
        """
        slots = self._recover_slots(tokens)
        positions = self.perception.pixel_positions[pixel_indices]
        background = normalize_colors(self.perception.background_image[pixel_indices])
        return self.perception.image_decoder(slots, positions, background).values

    def get_positions(self, tokens: Tensor) -> Tensor:
        """Return the object positions that geometric slots encode.

        Args:
            tokens: Shape (..., tokens, slot_dim).

        Returns:
            (x, y) in pixels from the top left corner, shape (..., objects, 2).
        """
        slots = self.slot_normalizer.denormalize(tokens[..., : self.num_objects, :])
        return (slots[..., :POSITION_DIM] + 1) * self.perception.frame_size / 2

    def compute_digest(self) -> bytes:
        """Hash the tensors and settings that `forward` depends on, and no others."""
        items = self.perception.list_digest_items()
        items += list_tensors(self.slot_normalizer, self.proprio_normalizer)
        if self.tracker is not None:
            items += list_tensors(self.tracker, excluded=self.tracker.measurement_model.parameters())
        return hash_items(items)

    def _recover_slots(self, tokens: Tensor) -> Tensor:
        """Return the extractor's slots that correspond to `tokens`."""
        if self.tracker is None:
            return self.slot_normalizer.denormalize(tokens[..., : self.num_objects, :])
        return self.slot_normalizer.denormalize(self.tracker.predict_measurement(tokens))

    def _convert_to_tensor(self, values: Any) -> Tensor:
        tensor = values if isinstance(values, Tensor) else torch.from_numpy(np.array(values))
        return tensor.to(self.slot_normalizer.mean.device)
