"""Sampling, evaluation and selection of candidate plans, shared by the optimizers."""

import torch
from torch import Tensor

from planners.optimizer import Cost
from worldmodel_env.errors import UserError


def sample_noise(plans: Tensor, num_samples: int, generator: torch.Generator) -> Tensor:
    """Sample standard normal perturbations.

    Args:
        plans: Shape (batch, horizon, action_size). It determines the shape, dtype and device.
        num_samples: Number of perturbations per plan.
        generator: A CPU generator, so that a seed gives the same noise on every device.

    Returns:
        Shape (batch, num_samples, horizon, action_size).
    """
    return torch.randn(len(plans), num_samples, *plans.shape[1:], generator=generator).to(plans)


def evaluate_plans(cost: Cost, plans: Tensor) -> Tensor:
    """Return the validated costs, shape (batch, samples), of `plans`, shape (batch, samples, horizon, action_size)."""
    costs = cost(plans)
    expected_shape = tuple(plans.shape[:2])
    if costs.shape != expected_shape:
        raise UserError(f"The costs must have shape {expected_shape}, one per plan, got {tuple(costs.shape)}.")
    # Plus infinity is allowed: it marks an infeasible plan.
    is_comparable = costs > -torch.inf
    has_feasible_plan = costs.isfinite().any(1)
    if not is_comparable.all() or not has_feasible_plan.all():
        raise UserError(
            "A plan's cost is NaN or minus infinity, or no plan has a finite cost. Check the objective and the goal."
        )
    return costs


def select_elites(plans: Tensor, costs: Tensor, num_elites: int) -> Tensor:
    """Select the plans of lowest cost in each problem.

    Args:
        plans: Shape (batch, samples, horizon, action_size).
        costs: Shape (batch, samples).
        num_elites: Number of plans to select.

    Returns:
        Shape (batch, num_elites, horizon, action_size), in order of increasing cost.
    """
    elite_indices = costs.topk(num_elites, largest=False).indices
    return plans.take_along_dim(elite_indices[..., None, None], 1)


def check_num_elites(num_elites: int, num_samples: int) -> None:
    """Raise UserError if there are more elites than samples to select them from."""
    if num_elites > num_samples:
        raise UserError(f"elites must be at most samples, got elites={num_elites} and samples={num_samples}.")
