"""Converts between actions in the env's units and the vectors that networks use."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from worldmodel_env.spaces import ActionSpec

MASKED_LOGIT = -1e9
"""Finite, so that a one-hot zero times the log-probability of a padding entry is not NaN."""
MIN_ACTION_RANGE = 1e-12
"""Avoids a division by zero in a Box dimension whose bounds are equal."""


class ActionCodec(nn.Module):
    """Encodes actions as vectors of `spec.size` values, and decodes them.

    A Box action is flattened and scaled to [-1, 1]. Each component of a discrete action is
    one-hot encoded and padded to `max_choices` values.

    Args:
        spec: The action space.

    Attributes:
        max_choices: Largest number of choices of a discrete component, or 0 for a Box.
        low: Inclusive lower bounds in the env's units, shape (components,).
        high: Inclusive upper bounds in the env's units, shape (components,).
    """

    low: Tensor
    high: Tensor

    def __init__(self, spec: ActionSpec) -> None:
        super().__init__()
        self.spec = spec
        self.max_choices = max(spec.num_choices, default=0)
        low, high = spec.bounds
        self.register_buffer("low", torch.tensor(low).flatten(), persistent=False)
        self.register_buffer("high", torch.tensor(high).flatten(), persistent=False)

    @property
    def valid_mask(self) -> Tensor:
        """Boolean mask of shape (components, max_choices) that is False for padding."""
        choice_indices = torch.arange(self.max_choices, device=self.low.device)
        return choice_indices <= (self.high - self.low)[:, None]

    def forward(self, actions: Any, batch_shape: tuple[int, ...]) -> Tensor:
        """Validate and encode actions. Gradients flow through Box actions.

        Args:
            actions: Array-like of shape (*batch_shape, *spec.shape), in the env's units.
            batch_shape: The expected leading dimensions.

        Returns:
            Shape (*batch_shape, spec.size).
        """
        if isinstance(actions, Tensor):
            self.spec.validate(actions.detach().cpu(), batch_shape)
        else:
            actions = self.spec.validate(actions, batch_shape)
        actions = torch.as_tensor(actions, device=self.low.device)
        return self.encode(actions.reshape(*batch_shape, len(self.low)))

    def encode(self, flat_actions: Tensor) -> Tensor:
        """Encode actions of shape (..., components) as (..., spec.size), without validation."""
        if self.max_choices:
            return self.one_hot(flat_actions.long() - self.low)
        action_range = (self.high - self.low).float().clamp(min=MIN_ACTION_RANGE)
        return ((2 * flat_actions.float() - self.low - self.high) / action_range).clamp(-1, 1)

    def decode(self, vectors: Tensor) -> Tensor:
        """Decode (..., spec.size) to the nearest valid actions, of shape (..., *spec.shape)."""
        if self.max_choices:
            actions = self.mask_logits(vectors).argmax(-1) + self.low
        else:
            actions = (self.low + self.high + vectors * (self.high - self.low)) / 2
            actions = actions.clamp(self.low, self.high)
        if self.spec.kind == "IntegerBox":
            actions = actions.round()
        return actions.to(self.low.dtype).reshape((*vectors.shape[:-1], *self.spec.shape))

    def sample_uniform(self, num_samples: int) -> Tensor:
        """Sample encoded actions, (num_samples, spec.size), with torch's CPU generator."""
        samples = torch.rand(num_samples, self.spec.size).to(self.low.device)
        return self.argmax_one_hot(samples) if self.max_choices else 2 * samples - 1

    def mask_logits(self, logits: Tensor) -> Tensor:
        """Reshape (..., spec.size) to (..., components, max_choices) and mask the padding."""
        logits = logits.unflatten(-1, (-1, self.max_choices))
        return logits.masked_fill(~self.valid_mask, MASKED_LOGIT)

    def one_hot(self, choice_indices: Tensor) -> Tensor:
        """Encode zero-based indices of shape (..., components) as (..., spec.size)."""
        return functional.one_hot(choice_indices.long(), self.max_choices).flatten(-2).float()

    def argmax_one_hot(self, logits: Tensor) -> Tensor:
        """Return the encoded discrete action with the highest `logits`, both (..., spec.size)."""
        return self.one_hot(self.mask_logits(logits).argmax(-1))

    def compute_action_loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        """Compute the cross-entropy for discrete actions, or the mean squared error for a Box.

        Args:
            logits: Policy outputs before softmax or tanh, shape (..., spec.size).
            targets: Encoded actions or choice probabilities, shape (..., spec.size).

        Returns:
            The loss of each action, shape (...).
        """
        if self.max_choices:
            log_probabilities = self.mask_logits(logits).log_softmax(-1).flatten(-2)
            return -(targets * log_probabilities).sum(-1)
        return (logits.tanh() - targets).square().mean(-1)
