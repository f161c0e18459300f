"""Encodes a real env's observations, one step at a time."""

import numpy as np
import torch

from worldmodel_env.model import WorldModel
from worldmodel_env.perception import EncoderState


class OnlineEncoder:
    """Keeps the encoder's recurrent state over one episode."""

    def __init__(self, model: WorldModel) -> None:
        self.model = model
        self._state: EncoderState | None = None
        self._previous_slots: torch.Tensor | None = None

    @torch.inference_mode()
    def __call__(self, observation: dict[str, np.ndarray]) -> np.ndarray:
        """Convert the next Dict(pixels, proprio) observation to that of an imagined env, shape (tokens, 2 * dim)."""
        proprio = observation["proprio"][None, None] if "proprio" in observation else None
        slots, self._state = self.model.encoder(observation["pixels"][None, None], proprio, self._state)
        previous_slots = slots if self._previous_slots is None else self._previous_slots
        self._previous_slots = slots
        return self.model.build_observation(slots, previous_slots)[0, 0].cpu().numpy()
