import math

import pytest
import torch

from benchmarks.slotpi.navier_stokes import SpectralSolver


def test_solver_matches_advected_taylor_green_vortex():
    viscosity = 0.05
    duration = 2.0
    solver = SpectralSolver(32, viscosity, mean_velocity=(1.0, -0.5))
    x, y = torch.meshgrid(solver.coordinates, solver.coordinates, indexing="ij")
    initial_spectrum = torch.fft.rfft2(2 * x.sin() * y.sin())

    velocity = solver.compute_velocity(solver.integrate(initial_spectrum, duration, num_steps=100), field_size=16)

    shifted_x = x[::2, ::2] - 1.0 * duration
    shifted_y = y[::2, ::2] + 0.5 * duration
    vortex = torch.stack([shifted_x.sin() * shifted_y.cos(), -shifted_x.cos() * shifted_y.sin()])
    expected = vortex * math.exp(-2 * viscosity * duration) + solver.mean_velocity
    torch.testing.assert_close(velocity, expected, atol=1e-4, rtol=0)


def test_inviscid_flow_changes_and_conserves_energy():
    solver = SpectralSolver(32, viscosity=0)
    x, y = torch.meshgrid(solver.coordinates, solver.coordinates, indexing="ij")
    initial_spectrum = torch.fft.rfft2(x.sin() + (2 * y).cos() + (x + 3 * y).sin())

    final_spectrum = solver.integrate(initial_spectrum, duration=3.0, num_steps=150)

    initial_velocity = solver.compute_velocity(initial_spectrum, field_size=32)
    final_velocity = solver.compute_velocity(final_spectrum, field_size=32)
    assert (final_velocity - initial_velocity).std() > 0.1
    assert float(final_velocity.norm() / initial_velocity.norm()) == pytest.approx(1, abs=1e-4)
