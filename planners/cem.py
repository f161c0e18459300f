"""The cross-entropy method."""

import torch
from torch import Tensor

from planners.optimizer import Cost
from planners.sampling import check_num_elites, evaluate_plans, sample_noise, select_elites
from worldmodel_env.validation import PositiveFloat, PositiveInt, validated_positional_dataclass


@validated_positional_dataclass
class CEM:
    """The cross-entropy method: sample plans from a diagonal Gaussian, refit it to the elites, and repeat."""

    samples: PositiveInt = 64
    """Number of plans per iteration."""
    elites: PositiveInt = 8
    """Number of lowest-cost plans that the Gaussian is fitted to."""
    iterations: PositiveInt = 3
    """Number of iterations."""
    spread: PositiveFloat = 0.12
    """Initial standard deviation, for actions scaled to [-1, 1]."""

    def __post_init__(self) -> None:
        check_num_elites(self.elites, self.samples)

    def minimise(self, cost: Cost, start: Tensor, generator: torch.Generator) -> Tensor:
        """Return the final mean. The arguments are those of `Optimizer.minimise`."""
        mean = start[:, None]
        std = torch.full_like(mean, self.spread)
        for _ in range(self.iterations):
            noise = sample_noise(start, self.samples, generator)
            noise[:, 0] = 0  # The mean is always a candidate.
            plans = (mean + std * noise).clamp(-1, 1)
            elites = select_elites(plans, evaluate_plans(cost, plans), self.elites)
            std, mean = torch.std_mean(elites, 1, correction=0, keepdim=True)
        return mean[:, 0]
