"""The interface of trajectory optimizers."""

from collections.abc import Callable
from typing import Protocol

import torch
from torch import Tensor

Cost = Callable[[Tensor], Tensor]
"""Maps plans, shape (batch, samples, horizon, action_size), to their costs, shape (batch, samples)."""


class Optimizer(Protocol):
    """Searches for plans of low cost, in a batch of independent problems."""

    def minimise(self, cost: Cost, start: Tensor, generator: torch.Generator) -> Tensor:
        """Minimize `cost` over plans whose values are in [-1, 1].

        Args:
            cost: Maps plans, shape (batch, samples, horizon, action_size), to costs, shape (batch, samples).
            start: The initial plans, shape (batch, horizon, action_size).
            generator: A CPU generator, which must be the only source of randomness.

        Returns:
            The optimized plans, with the shape of `start`.
        """


class Unchanged:
    """The identity optimizer. With it, MPC follows its prior without a search."""

    def minimise(self, cost: Cost, start: Tensor, generator: torch.Generator) -> Tensor:
        """Return `start`."""
        return start
