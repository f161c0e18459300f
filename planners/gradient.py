"""Gradient-based trajectory optimization."""

import torch
from torch import Tensor

from planners.optimizer import Cost
from planners.sampling import evaluate_plans, sample_noise, select_elites
from worldmodel_env.validation import NonNegativeFloat, PositiveFloat, PositiveInt, validated_positional_dataclass

GRADIENT_EPSILON = 1e-12


@validated_positional_dataclass
class Gradient:
    """Projected gradient descent through the model, with normalized gradients and several initial plans."""

    samples: PositiveInt = 8
    """Number of plans that are optimized in parallel."""
    iterations: PositiveInt = 4
    """Number of gradient steps."""
    rate: PositiveFloat = 0.08
    """Initial learning rate: the root mean square of the first step. It decays linearly."""
    spread: NonNegativeFloat = 0.05
    """Standard deviation of the initial plans, for actions scaled to [-1, 1]."""

    def minimise(self, cost: Cost, start: Tensor, generator: torch.Generator) -> Tensor:
        """Return the best evaluated plan. The arguments are those of `Optimizer.minimise`."""
        noise = sample_noise(start, self.samples, generator)
        noise[:, 0] = 0  # `start` is always a candidate.
        plans = (start[:, None] + self.spread * noise).clamp(-1, 1)
        plan_history = []
        cost_history = []
        for iteration in range(self.iterations):
            with torch.enable_grad():
                costs = evaluate_plans(cost, plans.requires_grad_())
                (gradient,) = torch.autograd.grad(costs.sum(), plans)
            plans = plans.detach()
            plan_history.append(plans)
            cost_history.append(costs.detach())
            gradient_rms = gradient.square().mean((2, 3), keepdim=True).sqrt()
            direction = gradient / (gradient_rms + GRADIENT_EPSILON)
            learning_rate = self.rate * (1 - iteration / self.iterations)
            plans = (plans - learning_rate * direction).clamp(-1, 1)
        plan_history.append(plans)
        cost_history.append(evaluate_plans(cost, plans))
        return select_elites(torch.cat(plan_history, 1), torch.cat(cost_history, 1), 1)[:, 0]
