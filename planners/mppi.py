"""Model-predictive path integral control (Williams et al., 2017)."""

import torch
from torch import Tensor

from planners.optimizer import Cost
from planners.sampling import evaluate_plans, sample_noise
from worldmodel_env.validation import PositiveFloat, PositiveInt, validated_positional_dataclass

MIN_COST_SCALE = 1e-9


@validated_positional_dataclass
class MPPI:
    """Model-predictive path integral control: average perturbed plans, weighted by a softmax of their negative cost."""

    samples: PositiveInt = 64
    """Number of plans per iteration."""
    iterations: PositiveInt = 3
    """Number of iterations."""
    spread: PositiveFloat = 0.1
    """Standard deviation of the perturbations, for actions scaled to [-1, 1]."""
    temperature: PositiveFloat = 0.3
    """Softmax temperature, relative to the median cost minus the minimum cost, so that it is scale invariant."""

    def minimise(self, cost: Cost, start: Tensor, generator: torch.Generator) -> Tensor:
        """Return the final weighted mean. The arguments are those of `Optimizer.minimise`."""
        mean = start
        for _ in range(self.iterations):
            noise = sample_noise(start, self.samples, generator)
            plans = (mean[:, None] + self.spread * noise).clamp(-1, 1)
            weights = self._compute_weights(evaluate_plans(cost, plans))
            mean = (weights[..., None, None] * plans).sum(1).clamp(-1, 1)
        return mean

    def _compute_weights(self, costs: Tensor) -> Tensor:
        """Map costs, shape (batch, samples), to weights that sum to 1 in each problem."""
        excess_costs = costs - costs.amin(1, keepdim=True)
        # Infeasible plans, whose cost is infinite, are excluded from the median.
        finite_costs = excess_costs.nan_to_num(posinf=torch.nan)
        cost_scale = finite_costs.nanmedian(1, keepdim=True).values.clamp(min=MIN_COST_SCALE)
        return (-excess_costs / (self.temperature * cost_scale)).softmax(1)
