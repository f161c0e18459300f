"""Base class and input layer of the models whose memory is a sliding window of their inputs."""

from abc import abstractmethod

import torch
from torch import Tensor, nn

from worldmodel_env.dynamics.interface import Dynamics, Memory, Sizes
from worldmodel_env.errors import UserError


class WindowedDynamics(Dynamics):
    """Predicts from the last `window` frames. The memory is the past slots and the past actions.

    At the start of an episode, the window is padded with the first frame and with zero actions.

    Args:
        sizes: The dimensions of the slots and actions.
        window: Number of input frames, including the current frame.
    """

    is_traceable = True

    def __init__(self, sizes: Sizes, window: int) -> None:
        super().__init__(sizes)
        if window < 2:
            raise UserError(f"window must be 2 or more, because this dynamics reads past frames, got {window}.")
        self.num_burn_in_steps = window - 1

    def blank(self, slots: Tensor) -> Memory:
        """Return an initial window that repeats `slots`, with zero actions."""
        past_slots = slots[:, None].repeat(1, self.num_burn_in_steps, 1, 1)
        past_actions = slots.new_zeros(len(slots), self.num_burn_in_steps, self.sizes.action)
        return past_slots, past_actions

    def step(self, slots: Tensor, action: Tensor, memory: Memory) -> tuple[Tensor, Memory]:
        """Append `slots` and `action` to the window, and return the result of `predict` and the next memory."""
        slot_window, action_window = _append_step(slots, action, memory)
        return self.predict(slot_window, action_window), (slot_window[:, 1:], action_window[:, 1:])

    def update_memory(self, slots: Tensor, action: Tensor, memory: Memory) -> Memory:
        """Append `slots` and `action` to the window and drop its oldest step, without calling `predict`."""
        slot_window, action_window = _append_step(slots, action, memory)
        return slot_window[:, 1:], action_window[:, 1:]

    @abstractmethod
    def predict(self, slots: Tensor, actions: Tensor) -> Tensor:
        """Predict the slots that follow a window.

        Args:
            slots: Shape (batch, window, slots, dim), oldest frame first.
            actions: The action taken at each frame, shape (batch, window, action).

        Returns:
            Shape (batch, slots, dim).
        """


class SlotProjection(nn.Linear):
    """Projects each slot of a window to a token, optionally together with its velocity.

    Args:
        slot_dim: Number of values in a slot.
        width: Number of values in a token.
        motion_gain: Scale of the difference from the previous frame. 0 omits that input.
    """

    def __init__(self, slot_dim: int, width: int, motion_gain: float) -> None:
        super().__init__(2 * slot_dim if motion_gain else slot_dim, width)
        self.motion_gain = motion_gain

    def forward(self, slots: Tensor) -> Tensor:
        """Map (batch, window, slots, slot_dim) to (batch, window, slots, width)."""
        if not self.motion_gain:
            return super().forward(slots)
        previous_slots = torch.cat([slots[:, :1], slots[:, :-1]], 1)
        velocities = self.motion_gain * (slots - previous_slots)
        return super().forward(torch.cat([slots, velocities], -1))


def _append_step(slots: Tensor, action: Tensor, memory: Memory) -> tuple[Tensor, Tensor]:
    past_slots, past_actions = memory
    slot_window = torch.cat([past_slots, slots[:, None]], 1)
    action_window = torch.cat([past_actions, action[:, None]], 1)
    return slot_window, action_window
