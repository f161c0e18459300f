"""A learned filter that estimates each object's position and shape through occlusions."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from worldmodel_env.networks import build_mlp


class TrackerState(NamedTuple):
    """The recurrent state of a `Tracker`."""

    estimate: Tensor
    """The latest filtered slots, shape (batch, objects, slot_dim)."""
    hidden: Tensor
    """The GRU state, shape (batch, width)."""


class Tracker(nn.Module):
    """Corrects each measured slot from all slots, and blends it into its estimate with a learned gain.

    A measured slot describes the visible part of an object, so it jumps during an occlusion.

    Args:
        num_objects: Number of object slots.
        slot_dim: Size of a slot.
        num_tokens: Number of object slots and proprioception tokens.
        width: Hidden width.
    """

    def __init__(self, num_objects: int, slot_dim: int, num_tokens: int, width: int) -> None:
        super().__init__()
        state_dim = num_objects * slot_dim
        self.input_projection = nn.Linear(2 * state_dim, width)
        self.gru = nn.GRUCell(width, width)
        self.correction_head = build_mlp(2 * width, width, 2 * state_dim)
        self.measurement_model = build_mlp(num_tokens * slot_dim, 2 * width, 2 * width, state_dim)

    def forward(self, measurements: Tensor, state: TrackerState | None = None) -> tuple[Tensor, TrackerState]:
        """Filter consecutive measurements.

        Args:
            measurements: Normalized slots, shape (batch, time, objects, slot_dim).
            state: The state after the preceding measurements, or None.

        Returns:
            The estimates, of the same shape as `measurements`, and the next state.
        """
        estimates = []
        for measurement in measurements.unbind(1):
            state = self._update_state(measurement, state)
            estimates.append(state.estimate)
        assert state is not None
        return torch.stack(estimates, 1), state

    def predict_measurement(self, tokens: Tensor) -> Tensor:
        """Predict the slots that the extractor would measure, given the occlusions.

        Args:
            tokens: Filtered slots and proprioception, shape (..., tokens, slot_dim).

        Returns:
            Shape (..., objects, slot_dim).
        """
        residuals = self.measurement_model(tokens.flatten(-2)).unflatten(-1, (-1, tokens.shape[-1]))
        num_objects = residuals.shape[-2]
        return tokens[..., :num_objects, :] + residuals

    def _update_state(self, measurement: Tensor, state: TrackerState | None) -> TrackerState:
        previous_estimate, hidden = state or (measurement, None)
        inputs = torch.cat([measurement, previous_estimate - measurement], -1).flatten(1)
        embedding = functional.silu(self.input_projection(inputs))
        hidden = self.gru(embedding, hidden)
        outputs = self.correction_head(torch.cat([embedding, hidden], -1))
        offset, gain_logits = outputs.unflatten(1, (2, *measurement.shape[1:])).unbind(1)
        estimate = measurement + offset
        if state is not None:
            estimate = previous_estimate.lerp(estimate, gain_logits.sigmoid())
        return TrackerState(estimate, hidden)
