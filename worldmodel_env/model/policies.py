"""Policy and value heads. Both read observations, optionally with a goal appended."""

from torch import Tensor, nn

from worldmodel_env.networks import ActionCodec, build_mlp


class PolicyHead(nn.Module):
    """A deterministic MLP policy.

    Args:
        input_size: Number of values in a flattened observation.
        width: Hidden width.
        action_codec: Defines the encoding of the actions.
    """

    def __init__(self, input_size: int, width: int, action_codec: ActionCodec) -> None:
        super().__init__()
        self.layers = build_mlp(input_size, width, width, action_codec.spec.size)
        self.action_codec = action_codec

    def create_untrained(self) -> PolicyHead:
        """Return a frozen, randomly initialized policy of the same size, on the same device."""
        first_layer_weight = next(self.layers.parameters())
        width, input_size = first_layer_weight.shape
        policy = PolicyHead(input_size, width, self.action_codec)
        return policy.requires_grad_(False).to(first_layer_weight.device)

    def compute_logits(self, observation: Tensor) -> Tensor:
        """Map observations, shape (..., slots, features), to logits or pre-tanh actions, shape (..., action_size)."""
        return self.layers(observation.flatten(-2))

    def forward(self, observation: Tensor) -> Tensor:
        """Map observations, shape (..., slots, features), to greedy encoded actions, shape (..., action_size)."""
        logits = self.compute_logits(observation)
        if self.action_codec.spec.is_discrete:
            return self.action_codec.argmax_one_hot(logits)
        return logits.tanh()


class ValueHead(nn.Module):
    """An MLP state-value function.

    Args:
        input_size: Number of values in a flattened observation.
        width: Hidden width.
    """

    def __init__(self, input_size: int, width: int) -> None:
        super().__init__()
        self.layers = build_mlp(input_size, width, width, 1)

    def forward(self, observation: Tensor) -> Tensor:
        """Estimate the discounted return, times (1 - discount) so that it has the scale of one reward.

        Args:
            observation: Shape (..., slots, features).

        Returns:
            Shape (...), in the units of the rewards that the head was trained on.
        """
        return self.layers(observation.flatten(-2))[..., 0]
