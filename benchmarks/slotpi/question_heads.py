"""Classifiers that predict whether a pair of objects will collide."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.slotpi.clips import NUM_OBJECTS, OBJECT_PAIRS
from worldmodel_env.networks import AttentionLayer, build_mlp


class LinearReadout(nn.Module):
    """Physion's readout: a linear function of each frame's features per pair, max-pooled over the frames.

    Args:
        num_frames: Number of frames in a clip.
        num_features: Number of features per frame.
        has_quadratic_features: Append all products of two features, since a distance is not linear in positions.
    """

    def __init__(self, num_frames: int, num_features: int, has_quadratic_features: bool) -> None:
        super().__init__()
        self.has_quadratic_features = has_quadratic_features
        input_dim = num_features + num_features**2 if has_quadratic_features else num_features
        self.linear = nn.Linear(input_dim, len(OBJECT_PAIRS))
        self.frame_bias = nn.Parameter(torch.zeros(num_frames, 1))

    def forward(self, features: Tensor, pair_indices: Tensor) -> Tensor:
        """Return collision logits, shape (batch,).

        Args:
            features: Shape (batch, num_frames, num_features).
            pair_indices: Indices into OBJECT_PAIRS, shape (batch,).
        """
        if self.has_quadratic_features:
            products = features[:, :, :, None] * features[:, :, None, :]
            features = torch.cat([features, products.flatten(2)], 2)
        pair_logits = (self.linear(features) + self.frame_bias).amax(1)
        return pair_logits.gather(1, pair_indices[:, None])[:, 0]


class Aloe(nn.Module):
    """An Aloe-style transformer over a CLS token, the two object words of a question, and one token per frame.

    The words also gate the frame features, since attention alone is slow to learn which slots they refer to.

    Args:
        num_frames: Number of frames in a clip.
        num_features: Number of features per frame.
        width: Token dimension.
    """

    def __init__(self, num_frames: int, num_features: int, width: int = 32) -> None:
        super().__init__()
        num_heads = 2
        self.word_embedding = nn.Embedding(1 + NUM_OBJECTS, width)
        self.time_embedding = nn.Parameter(0.1 * torch.randn(num_frames, width))
        self.input_projection = nn.Linear(num_features, 2 * width)
        self.gate_projection = nn.Linear(width, 2 * width)
        self.frame_mlp = nn.Sequential(nn.SiLU(), build_mlp(2 * width, 2 * width, width))
        self.self_attention = AttentionLayer(width, num_heads)
        self.pooling_attention = AttentionLayer(width, num_heads)
        self.classifier = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 1))

    def forward(self, features: Tensor, pair_indices: Tensor) -> Tensor:
        """Return collision logits, shape (batch,).

        Args:
            features: Shape (batch, num_frames, num_features).
            pair_indices: Indices into OBJECT_PAIRS, shape (batch,).
        """
        # Word 0 is the CLS token, and word i + 1 is object i.
        object_word_ids = torch.tensor(OBJECT_PAIRS)[pair_indices] + 1
        word_tokens = self.word_embedding(functional.pad(object_word_ids, (1, 0)))
        projected_features = self.input_projection(features)
        gate = self.gate_projection(word_tokens.sum(1, keepdim=True))
        frame_tokens = self.frame_mlp(projected_features * gate) + self.time_embedding
        tokens = self.self_attention(torch.cat([word_tokens, frame_tokens], 1))
        cls_token = self.pooling_attention(tokens[:, :1], tokens)
        return self.classifier(cls_token)[:, 0, 0]
