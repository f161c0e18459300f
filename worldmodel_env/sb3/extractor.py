"""A Stable-Baselines3 features extractor that treats slots as objects."""

import gymnasium
import torch
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import Tensor, nn

from worldmodel_env.networks import build_mlp


class SlotExtractor(BaseFeaturesExtractor):
    """Concatenates each slot with the mean of its pairwise relations to all slots.

    Use it with `policy_kwargs={"features_extractor_class": SlotExtractor}`.

    Args:
        observation_space: The env's, shape (tokens, token_dim).
        width: Number of relation features per slot.
    """

    def __init__(self, observation_space: gymnasium.spaces.Box, width: int = 16) -> None:
        num_tokens, token_dim = observation_space.shape
        super().__init__(observation_space, num_tokens * (token_dim + width))
        # Saved agents store these tensors by name: a slot embedding, and a projection to both ends of a relation.
        self.identity = nn.Parameter(0.1 * torch.randn(num_tokens, 2 * width))
        self.ends = build_mlp(token_dim, 2 * width)

    def forward(self, observations: Tensor) -> Tensor:
        """Map (batch, tokens, token_dim) to (batch, tokens * (token_dim + width))."""
        receivers, senders = (self.ends(observations) + self.identity).chunk(2, -1)
        relations = torch.tanh(receivers[:, :, None] - senders[:, None]).mean(2)
        return torch.cat([observations, relations], -1).flatten(1)
