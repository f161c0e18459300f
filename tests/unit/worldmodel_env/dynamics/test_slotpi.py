import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from worldmodel_env.dynamics import Sizes, SlotPiSettings
from worldmodel_env.errors import UserError
from worldmodel_env.training.optimization import fork_seeded_rng

VARIANTS = [
    SlotPiSettings(width=8),
    SlotPiSettings(width=8, mlp_layers=3),
    SlotPiSettings(width=8, weight=0.5, learned_weight=True),
]
FINITE_DIFFERENCE_STEP = 1e-6


def build_dynamics(settings):
    dynamics = settings.build(Sizes(3, 4, 2)).double()
    torch.nn.init.normal_(dynamics.output_projection.weight)
    return dynamics


@given(seed=st.integers(0, 1000), settings=st.sampled_from(VARIANTS))
def test_hamiltons_equations_match_finite_differences(seed, settings):
    with fork_seeded_rng(seed):
        hamiltonian = build_dynamics(settings).hamiltonian
        coordinates, momentum, direction = torch.randn(3, 2, 3, 8).double()
    velocity, force = hamiltonian.compute_time_derivatives(coordinates, momentum)

    def compute_directional_derivative(coordinate_direction, momentum_direction):
        energy_after, energy_before = (
            hamiltonian.compute_energy(coordinates + step * coordinate_direction, momentum + step * momentum_direction)
            for step in (FINITE_DIFFERENCE_STEP, -FINITE_DIFFERENCE_STEP)
        )
        return (energy_after - energy_before).sum().item() / (2 * FINITE_DIFFERENCE_STEP)

    momentum_derivative = compute_directional_derivative(0, direction)
    coordinate_derivative = compute_directional_derivative(direction, 0)
    assert (velocity * direction).sum().item() == pytest.approx(momentum_derivative, abs=1e-7)
    assert (force * direction).sum().item() == pytest.approx(-coordinate_derivative, abs=1e-7)
    # The flow conserves energy.
    assert compute_directional_derivative(velocity, force) == pytest.approx(0, abs=1e-7)
    # A constant energy would satisfy all of the above.
    assert velocity.norm() > 1e-3
    assert force.norm() > 1e-3


@pytest.mark.parametrize("settings", VARIANTS)
def test_prediction_is_differentiable_and_works_with_gradients_disabled(settings):
    with fork_seeded_rng(0):
        dynamics = build_dynamics(settings)
        slots = torch.randn(1, 4, 3, 4).double()
        actions = torch.randn(1, 4, 2).double()
    expected = dynamics.predict(slots, actions)
    for gradient_mode in (torch.no_grad, torch.inference_mode):
        with gradient_mode():
            prediction = dynamics.predict(slots.clone(), actions.clone())
        assert not prediction.requires_grad
        assert torch.allclose(prediction, expected)
    inputs = (slots.requires_grad_(), actions.requires_grad_())
    assert torch.autograd.gradcheck(dynamics.predict, inputs, fast_mode=True)


def test_force_changes_coordinates_in_same_step():
    with fork_seeded_rng(0):
        hamiltonian = build_dynamics(VARIANTS[0]).hamiltonian
        tokens = torch.randn(1, 4, 3, 8).double()
    force = tokens[:, 0]
    assert not torch.allclose(hamiltonian(tokens, force), hamiltonian(tokens, -force))


def test_statm_has_no_energy():
    dynamics = SlotPiSettings(weight=0.0).build(Sizes(3, 4, 2))
    slots = torch.zeros(1, 3, 4)
    with pytest.raises(UserError, match="--dynamics slotpi"):
        dynamics.energy(slots, dynamics.blank(slots))


def test_learned_weight_must_start_in_open_unit_interval():
    with pytest.raises(ValueError, match=r"weight must be in \(0, 1\).*got 1.0"):
        SlotPiSettings(learned_weight=True)
