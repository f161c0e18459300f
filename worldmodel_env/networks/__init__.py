"""Network building blocks that perception, dynamics and heads share."""

from worldmodel_env.networks.action_codec import ActionCodec
from worldmodel_env.networks.attention import AttentionLayer, AttentionScope, SpaceTimeLayer
from worldmodel_env.networks.distributions import (
    MultiCategoricalDistribution,
    create_action_distribution,
)
from worldmodel_env.networks.layers import build_feed_forward, build_mlp, init_zeros
from worldmodel_env.networks.positional_encoding import compute_sinusoidal_encoding, compute_window_bias

__all__ = [
    "ActionCodec",
    "AttentionLayer",
    "AttentionScope",
    "MultiCategoricalDistribution",
    "SpaceTimeLayer",
    "build_feed_forward",
    "build_mlp",
    "compute_sinusoidal_encoding",
    "compute_window_bias",
    "create_action_distribution",
    "init_zeros",
]
