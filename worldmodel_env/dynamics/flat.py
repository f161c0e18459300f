"""The baseline without object structure: an MLP over all slots and actions of a window."""

from typing import Literal, Self

import torch
from torch import Tensor

from worldmodel_env.dynamics.interface import Sizes
from worldmodel_env.dynamics.windowed import WindowedDynamics
from worldmodel_env.networks import build_mlp, init_zeros
from worldmodel_env.validation import Dimension, validated_dataclass


@validated_dataclass
class FlatSettings:
    """An MLP over the flattened slots and actions of the last frames."""

    width: Dimension = 128
    """Number of units in each of the two hidden layers."""
    window: Dimension = 2
    """Number of input frames, 2 or more."""
    kind: Literal["flat"] = "flat"
    """Selects this architecture."""

    @classmethod
    def get_named_variants(cls) -> dict[str, Self]:
        """Return the variants that `--dynamics` accepts, by name."""
        return {"mlp": cls()}

    def build(self, sizes: Sizes) -> FlatDynamics:
        """Build an untrained model for inputs of `sizes`."""
        return FlatDynamics(sizes, self)


class FlatDynamics(WindowedDynamics):
    """Predicts the change from the current slots, their differences from past frames, and actions."""

    def __init__(self, sizes: Sizes, settings: FlatSettings) -> None:
        super().__init__(sizes, settings.window)
        state_dim = sizes.slots * sizes.dim
        input_dim = settings.window * (state_dim + sizes.action)
        self.layers = build_mlp(input_dim, settings.width, settings.width, state_dim)
        init_zeros(self.layers[-1])

    def predict(self, slots: Tensor, actions: Tensor) -> Tensor:
        """Predict the next slots, shape (batch, slots, dim), with an MLP over the flattened window."""
        current_slots = slots[:, -1:]
        differences = current_slots - slots[:, :-1]
        inputs = [current_slots.flatten(1), differences.flatten(1), actions.flatten(1)]
        return current_slots[:, 0] + self.layers(torch.cat(inputs, 1)).unflatten(1, slots.shape[2:])
