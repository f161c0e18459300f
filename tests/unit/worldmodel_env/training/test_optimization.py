import math

import numpy as np
import pytest
import torch

from worldmodel_env.errors import DivergenceError
from worldmodel_env.training.optimization import fork_seeded_rng, run_optimization


def create_layer():
    layer = torch.nn.Linear(1, 1, bias=False, dtype=torch.float64)
    torch.nn.init.zeros_(layer.weight)
    return layer


@pytest.mark.parametrize(
    ("num_steps", "expected_factors"),
    [
        (1, [1.0]),
        (4, [1.0, 0.75, 0.5, 0.25]),
        (100, [0.2, 0.4, 0.6, 0.8, *np.linspace(0.96, 0.01, 96)]),
    ],
)
def test_learning_rate_warms_up_and_decays_linearly(num_steps, expected_factors):
    layer = create_layer()
    weights = []

    def compute_loss():
        weights.append(layer.weight.item())
        return -layer.weight.sum()

    run_optimization("layer", layer, compute_loss, num_steps, 0.1)
    # With a constant gradient, each Adam update equals the learning rate.
    learning_rates = np.diff([*weights, layer.weight.item()])
    np.testing.assert_allclose(learning_rates, 0.1 * np.array(expected_factors), rtol=1e-6)


def test_frozen_module_is_trained_and_frozen_again():
    layer = create_layer().requires_grad_(False)
    run_optimization("layer", layer, lambda: (layer.weight - 1).square().sum(), 100, 0.1)
    assert layer.weight.item() == pytest.approx(1, abs=0.02)
    assert not layer.weight.requires_grad
    assert layer.weight.grad is None


def test_zero_steps_leave_the_module_unchanged():
    layer = create_layer()
    assert math.isnan(run_optimization("layer", layer, layer.weight.sum, 0, 0.1))
    assert layer.weight.item() == 0


@pytest.mark.parametrize("function", [lambda weight: weight / 0, torch.sqrt], ids=["loss", "gradient"])
def test_non_finite_loss_or_gradient_raises_before_the_update(function):
    layer = create_layer()
    with pytest.raises(FloatingPointError, match=r"layer diverged.*learning_rate, now 0\.1") as error_info:
        run_optimization("layer", layer, lambda: function(layer.weight.sum()), 5, 0.1)
    assert error_info.type is DivergenceError
    assert layer.weight.item() == 0


def test_forked_rng_is_seeded_and_restored():
    initial_state = torch.get_rng_state()
    with fork_seeded_rng(3):
        sample = torch.rand(4)
    assert torch.equal(sample, torch.rand(4, generator=torch.Generator().manual_seed(3)))
    assert torch.equal(torch.get_rng_state(), initial_state)
