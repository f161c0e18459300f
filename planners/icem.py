"""The improved cross-entropy method (Pinneri et al., 2020)."""

from typing import Annotated

import torch
from torch import Tensor

from planners.optimizer import Cost
from planners.sampling import check_num_elites, evaluate_plans, sample_noise, select_elites
from worldmodel_env.validation import (
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    ProperFraction,
    constrain_float,
    validated_positional_dataclass,
)


@validated_positional_dataclass
class ICEM:
    """iCEM: the cross-entropy method with colored noise, elite retention and a decaying population size."""

    samples: PositiveInt = 72
    """Number of plans that the first iteration samples."""
    elites: PositiveInt = 8
    """Number of lowest-cost plans that the Gaussian is fitted to. The best third joins the next iteration."""
    iterations: PositiveInt = 3
    """Number of iterations."""
    spread: PositiveFloat = 0.12
    """Initial standard deviation, for actions scaled to [-1, 1]."""
    colour: NonNegativeFloat = 2.0
    """Exponent beta of the noise, whose power spectrum is 1 / frequency**beta. 0 gives white noise."""
    shrink: Annotated[float, constrain_float("of 1 or more", lambda value: value >= 1)] = 1.25
    """Factor by which each iteration divides the number of samples."""
    momentum: ProperFraction = 0.1
    """Weight of the previous mean and standard deviation in each update."""

    def __post_init__(self) -> None:
        check_num_elites(self.elites, self.samples)

    def minimise(self, cost: Cost, start: Tensor, generator: torch.Generator) -> Tensor:
        """Return the better of the best elite and the final mean. The arguments are those of `Optimizer.minimise`."""
        mean = start[:, None]
        std = torch.full_like(mean, self.spread)
        retained_plans = mean.clamp(-1, 1)
        num_retained_elites = max(1, self.elites // 3)
        for iteration in range(self.iterations):
            num_samples = max(round(self.samples / self.shrink**iteration), self.elites)
            noise = color_noise(sample_noise(start, num_samples, generator), self.colour)
            plans = torch.cat([retained_plans, (mean + std * noise).clamp(-1, 1)], 1)
            elites = select_elites(plans, evaluate_plans(cost, plans), self.elites)
            mean = elites.mean(1, keepdim=True).lerp(mean, self.momentum)
            std = elites.std(1, correction=0, keepdim=True).lerp(std, self.momentum)
            retained_plans = torch.cat([elites[:, :num_retained_elites], mean], 1)
        final_plans = torch.cat([retained_plans[:, :1], mean], 1)
        return select_elites(final_plans, evaluate_plans(cost, final_plans), 1)[:, 0]


def color_noise(white_noise: Tensor, exponent: float) -> Tensor:
    """Filter noise along time to a power spectrum of 1 / frequency**exponent, preserving its variance.

    Args:
        white_noise: Shape (..., time, action_size).
        exponent: 0 for white noise, 1 for pink noise, 2 for red noise.
    """
    num_steps = white_noise.shape[-2]
    # The constant component takes the gain of the lowest nonzero frequency.
    frequencies = torch.fft.fftfreq(num_steps, device=white_noise.device).abs().clamp(min=1 / num_steps)
    gain = frequencies ** (-exponent / 2)
    gain = gain / gain.square().mean().sqrt()
    spectrum = torch.fft.fft(white_noise, dim=-2)
    return torch.fft.ifft(spectrum * gain[:, None], dim=-2).real
