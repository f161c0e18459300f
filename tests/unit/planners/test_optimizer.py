"""The contract of `Optimizer`, for each built-in implementation."""

from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from planners import CEM, ICEM, MPPI, CategoricalCEM, Gradient

CONTINUOUS_OPTIMIZERS = [CEM(spread=0.6), ICEM(spread=0.6), MPPI(spread=0.3), Gradient(rate=0.3)]


def create_generator(seed=0):
    return torch.Generator().manual_seed(seed)


def get_class_name(optimizer):
    return type(optimizer).__name__


@pytest.mark.parametrize("optimizer", CONTINUOUS_OPTIMIZERS, ids=get_class_name)
@given(seed=st.integers(0, 1000), cost_scale=st.sampled_from([1e-3, 1, 1e3]))
def test_optimizer_finds_each_minimum_within_bounds(optimizer, seed, cost_scale):
    targets = 1.4 * (2 * torch.rand(3, 2, 2, generator=create_generator(seed)) - 1)

    def compute_costs(plans):
        assert plans.abs().max() <= 1
        return cost_scale * (plans - targets[:, None]).square().sum((2, 3))

    optimizer = replace(optimizer, iterations=20)
    plans = optimizer.minimise(compute_costs, torch.zeros(3, 2, 2), create_generator(seed))
    repeated_plans = optimizer.minimise(compute_costs, torch.zeros(3, 2, 2), create_generator(seed))
    assert torch.equal(plans, repeated_plans)
    assert plans.abs().max() <= 1
    assert (plans - targets.clamp(-1, 1)).abs().mean() < 0.12


def test_categorical_cem_finds_each_optimal_sequence():
    targets = torch.eye(4)[torch.tensor([[0, 3, 1], [2, 2, 0]])]

    def compute_costs(plans):
        return (plans - targets[:, None]).abs().sum((2, 3))

    assert torch.equal(CategoricalCEM().minimise(compute_costs, torch.zeros(2, 3, 4), create_generator()), targets)


@pytest.mark.parametrize("optimizer", [*CONTINUOUS_OPTIMIZERS, CategoricalCEM()], ids=get_class_name)
def test_nan_costs_are_rejected(optimizer):
    with pytest.raises(ValueError, match="NaN"):
        optimizer.minimise(lambda plans: plans.sum((2, 3)) * torch.nan, torch.zeros(1, 2, 2), create_generator())


def test_costs_of_wrong_shape_are_rejected():
    with pytest.raises(ValueError, match=r"shape \(1, 64\).*got \(1, 64, 2\)"):
        CEM().minimise(lambda plans: plans.sum(3), torch.zeros(1, 2, 2), create_generator())
