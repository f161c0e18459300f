"""The cross-entropy method for discrete actions."""

import torch
from torch import Tensor
from torch.nn import functional

from planners.optimizer import Cost
from planners.sampling import check_num_elites, evaluate_plans, select_elites
from worldmodel_env.validation import PositiveInt, ProperFraction, validated_positional_dataclass


@validated_positional_dataclass
class CategoricalCEM:
    """The cross-entropy method with one categorical distribution per step.

    Each step of a plan is one-hot, or all zeros, which defers to the prior.
    """

    samples: PositiveInt = 48
    """Number of plans per iteration."""
    elites: PositiveInt = 8
    """Number of lowest-cost plans that the distributions are fitted to."""
    iterations: PositiveInt = 2
    """Number of iterations."""
    momentum: ProperFraction = 0.2
    """Weight of the previous probabilities in each update."""

    def __post_init__(self) -> None:
        check_num_elites(self.elites, self.samples)

    def minimise(self, cost: Cost, start: Tensor, generator: torch.Generator) -> Tensor:
        """Return the best evaluated plan. The arguments are those of `Optimizer.minimise`."""
        best_plan = start[:, None]
        num_categories = start.shape[-1] + 1
        # A mixture of one third `start` and two thirds uniform.
        probabilities = (_append_prior_category(start) + 2 / num_categories) / 3
        for _ in range(self.iterations):
            plans = _sample_plans(probabilities, self.samples, generator)
            plans[:, :1] = best_plan
            elites = select_elites(plans, evaluate_plans(cost, plans), self.elites)
            best_plan = elites[:, :1]
            probabilities = _append_prior_category(elites).mean(1).lerp(probabilities, self.momentum)
        return best_plan[:, 0]


def _append_prior_category(plans: Tensor) -> Tensor:
    """Append the category that defers to the prior, so that each step sums to 1."""
    return torch.cat([plans, 1 - plans.sum(-1, keepdim=True)], -1)


def _sample_plans(probabilities: Tensor, num_samples: int, generator: torch.Generator) -> Tensor:
    """Map (batch, horizon, categories) to plans of shape (batch, num_samples, horizon, categories - 1)."""
    batch_size, horizon, num_categories = probabilities.shape
    # torch.distributions cannot sample from a given generator.
    flat_probabilities = probabilities.flatten(0, 1).cpu()
    categories = torch.multinomial(flat_probabilities, num_samples, replacement=True, generator=generator)
    categories = categories.unflatten(0, (batch_size, horizon)).mT
    return functional.one_hot(categories, num_categories)[..., :-1].to(probabilities)
