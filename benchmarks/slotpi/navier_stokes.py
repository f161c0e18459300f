"""A pseudo-spectral solver for incompressible 2D flow on a periodic square of side 2 pi."""

import math

import torch
from torch import Tensor, fft

FRAME_INTERVAL = 0.1122
"""Seconds between frames, as in the paper."""
NUM_FRAMES = 82
"""Two context frames, and 9 seconds to predict."""
NUM_WARMUP_FRAMES = 40
NUM_SUBSTEPS = 10
FIELD_SIZE = 64
SOLVER_GRID_SIZE = 96
FORCING_WAVENUMBER = 4


class SpectralSolver:
    """Integrates the vorticity equation by RK4, with an integrating factor and two-thirds dealiasing.

    A `spectrum` is the `rfft2` of the vorticity, shape (grid_size, grid_size // 2 + 1). Fields are indexed (x, y).

    Args:
        grid_size: Number of grid points along each axis.
        viscosity: Kinematic viscosity.
        drag: Coefficient of the linear drag.
        forcing: Amplitude of a body force along x, which is proportional to sin(4 y).
        mean_velocity: The (x, y) velocity of a uniform background flow.
    """

    def __init__(
        self,
        grid_size: int,
        viscosity: float,
        drag: float = 0.0,
        forcing: float = 0.0,
        mean_velocity: tuple[float, float] = (0, 0),
    ) -> None:
        self.coordinates = torch.arange(grid_size) * (2 * math.pi / grid_size)
        self.mean_velocity = torch.tensor(mean_velocity)[:, None, None]

        wavenumber_x, wavenumber_y = torch.meshgrid(
            fft.fftfreq(grid_size, 1 / grid_size), fft.rfftfreq(grid_size, 1 / grid_size), indexing="ij"
        )
        wavenumbers = torch.stack([wavenumber_x, wavenumber_y])
        squared_wavenumber = wavenumbers.square().sum(0)
        self.damping = viscosity * squared_wavenumber + drag
        self._dealiasing_mask = (wavenumbers.abs() < grid_size / 3).all(0)
        self._velocity_operator = 1j * torch.stack([wavenumber_y, -wavenumber_x]) / squared_wavenumber.clamp(min=1)
        # Stacked, so that one inverse FFT gives both the velocity and the vorticity gradient.
        self._velocity_and_gradient_operator = torch.cat([self._velocity_operator, 1j * wavenumbers])

        force_curl = -FORCING_WAVENUMBER * forcing * (FORCING_WAVENUMBER * self.coordinates).cos()
        self._forcing_spectrum = fft.rfft2(force_curl.expand(grid_size, grid_size))

    def integrate(self, spectrum: Tensor, duration: float, num_steps: int) -> Tensor:
        """Return the spectrum after `duration` seconds, computed in `num_steps` equal steps."""
        dt = duration / num_steps
        half_step_decay = (-self.damping * dt / 2).exp()
        for _ in range(num_steps):
            midpoint = half_step_decay * spectrum
            k1 = self._compute_time_derivative(spectrum)
            k2 = self._compute_time_derivative(midpoint + dt / 2 * half_step_decay * k1)
            k3 = self._compute_time_derivative(midpoint + dt / 2 * k2)
            k4 = self._compute_time_derivative(half_step_decay * (midpoint + dt * k3))
            increment = dt / 6 * (half_step_decay * k1 + 2 * (k2 + k3))
            spectrum = half_step_decay * (midpoint + increment) + dt / 6 * k4
        return spectrum

    def compute_velocity(self, spectrum: Tensor, field_size: int) -> Tensor:
        """Return the velocity, shape (2, field_size, field_size). A coarser grid drops the high frequencies."""
        velocity_spectrum = self._velocity_operator * spectrum * (field_size / len(spectrum)) ** 2
        positive_modes = velocity_spectrum[:, : field_size // 2]
        negative_modes = velocity_spectrum[:, -field_size // 2 :]
        velocity = fft.irfft2(torch.cat([positive_modes, negative_modes], 1), (field_size, field_size))
        return velocity + self.mean_velocity

    def _compute_time_derivative(self, spectrum: Tensor) -> Tensor:
        """Return the forcing and advection terms. The integrating factor covers viscosity and drag."""
        velocity, vorticity_gradient = fft.irfft2(self._velocity_and_gradient_operator * spectrum).chunk(2)
        advection = ((velocity + self.mean_velocity) * vorticity_gradient).sum(0)
        return self._forcing_spectrum - self._dealiasing_mask * fft.rfft2(advection)


def simulate_kolmogorov_flow(seed: int) -> Tensor:
    """Return the velocity of a turbulent Kolmogorov flow, shape (NUM_FRAMES, 2, FIELD_SIZE, FIELD_SIZE).

    Args:
        seed: Seed of the initial vorticity, which is low-pass filtered Gaussian noise.
    """
    viscosity = 5e-3
    drag = 0.1
    solver = SpectralSolver(SOLVER_GRID_SIZE, viscosity, drag, forcing=1.0)

    noise = torch.randn(SOLVER_GRID_SIZE, SOLVER_GRID_SIZE, generator=torch.Generator().manual_seed(seed))
    squared_wavenumber = (solver.damping - drag) / viscosity
    spectrum = fft.rfft2(noise) * (-squared_wavenumber / 32).exp()
    spectrum[0, 0] = 0
    spectrum = spectrum / solver.compute_velocity(spectrum, FIELD_SIZE).std()

    frames = []
    for _ in range(NUM_WARMUP_FRAMES + NUM_FRAMES):
        spectrum = solver.integrate(spectrum, FRAME_INTERVAL, NUM_SUBSTEPS)
        frames.append(solver.compute_velocity(spectrum, FIELD_SIZE))
    return torch.stack(frames[NUM_WARMUP_FRAMES:])
