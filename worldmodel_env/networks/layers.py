"""Feed-forward building blocks that perception, dynamics and heads share."""

from itertools import pairwise

from torch import nn


def build_mlp(*dims: int) -> nn.Sequential:
    """Build linear layers with SiLU activations between them.

    Args:
        *dims: The input dimension, the dimension of each hidden layer, and the output dimension.
    """
    layers: list[nn.Module] = []
    for input_dim, output_dim in pairwise(dims):
        layers += [nn.Linear(input_dim, output_dim), nn.SiLU()]
    return nn.Sequential(*layers[:-1])


def build_feed_forward(width: int) -> nn.Sequential:
    """Build the pre-norm feed-forward sublayer of a transformer with `width` channels."""
    return nn.Sequential(nn.LayerNorm(width), build_mlp(width, 2 * width, width))


def init_zeros[Module: nn.Module](module: Module) -> Module:
    """Set every parameter of `module` to zero, in place, and return it.

    A residual network whose last layer is zero starts training as the identity function.
    """
    for parameter in module.parameters():
        nn.init.zeros_(parameter)
    return module
