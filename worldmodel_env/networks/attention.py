"""Multi-head attention and the transformer layers that use it."""

from typing import Literal

from torch import Tensor, nn
from torch.nn import functional

from worldmodel_env.errors import UserError
from worldmodel_env.networks.layers import build_feed_forward

AttentionScope = Literal["action", "relation", "temporal", "joint"]
"""What a slot attends to: the actions, the slots of its frame, itself in every frame, or all slots."""


class MultiHeadAttention(nn.Module):
    """Unmasked multi-head attention with any number of batch axes.

    Unlike `nn.MultiheadAttention`, it uses only operators that the inference backend can trace.

    Args:
        width: Number of channels of the queries, the context and the output.
        num_heads: Must divide `width`.
    """

    def __init__(self, width: int, num_heads: int) -> None:
        super().__init__()
        if width % num_heads:
            raise UserError(f"width must be a multiple of num_heads, got width={width} and num_heads={num_heads}.")
        self.num_heads = num_heads
        self.query_projection = nn.Linear(width, width)
        self.key_value_projection = nn.Linear(width, 2 * width)
        self.attention_output = nn.Linear(width, width)

    def forward(self, tokens: Tensor, context: Tensor) -> Tensor:
        """Attend from `tokens`, (..., queries, width), to `context`, (..., keys, width)."""
        queries = self.query_projection(tokens)
        keys, values = self.key_value_projection(context).chunk(2, -1)
        attended = functional.scaled_dot_product_attention(
            self._split_heads(queries), self._split_heads(keys), self._split_heads(values)
        )
        return self.attention_output(attended.transpose(-2, -3).flatten(-2))

    def _split_heads(self, tokens: Tensor) -> Tensor:
        """Reshape (..., tokens, width) to (..., heads, tokens, head_dim)."""
        return tokens.unflatten(-1, (self.num_heads, -1)).transpose(-2, -3)


class AttentionLayer(nn.Module):
    """A pre-norm transformer layer with self-attention or cross-attention.

    Args:
        width: Number of channels.
        num_heads: Must divide `width`.
    """

    def __init__(self, width: int, num_heads: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.attention = MultiHeadAttention(width, num_heads)
        self.feed_forward = build_feed_forward(width)

    def forward(self, tokens: Tensor, context: Tensor | None = None) -> Tensor:
        """Return the updated tokens.

        Args:
            tokens: Shape (..., queries, width).
            context: Shape (..., keys, width). If None, the tokens attend to each other.
        """
        normalized = self.norm(tokens)
        context = normalized if context is None else self.norm(context)
        tokens = tokens + self.attention(normalized, context)
        return tokens + self.feed_forward(tokens)


class SpaceTimeLayer(nn.Module):
    """A pre-norm transformer layer over a window of slots, with parallel attention branches.

    Args:
        scopes: One attention branch is built for each scope.
        width: Number of channels.
        num_heads: Must divide `width`.
    """

    def __init__(self, scopes: tuple[AttentionScope, ...], width: int, num_heads: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.feed_forward = build_feed_forward(width)
        self.attentions = nn.ModuleDict({scope: MultiHeadAttention(width, num_heads) for scope in scopes})

    def forward(self, tokens: Tensor, action_tokens: Tensor | None, first_frame: int) -> Tensor:
        """Update the tokens of the frames from `first_frame` on.

        Args:
            tokens: Shape (batch, time, slots, width).
            action_tokens: Shape (batch, time, width). Only the "action" scope requires them.
            first_frame: Index of the first output frame. Earlier frames are only keys and values.

        Returns:
            Updated tokens with the shape of `tokens[:, first_frame:]`.
        """
        context = self.norm(tokens)
        queries = context[:, first_frame:]
        tokens = tokens[:, first_frame:]
        for scope, attention in self.attentions.items():
            if scope == "relation":
                attended = attention(queries, queries)
            elif scope == "temporal":
                attended = attention(queries.transpose(1, 2), context.transpose(1, 2)).transpose(1, 2)
            elif scope == "action":
                attended = attention(queries.flatten(1, 2), action_tokens)
            else:
                attended = attention(queries.flatten(1, 2), context.flatten(1, 2))
            tokens = tokens + attended.reshape(tokens.shape)
        return tokens + self.feed_forward(tokens)
