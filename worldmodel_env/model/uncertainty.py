"""The head that predicts the epistemic and aleatoric uncertainty of a step."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from worldmodel_env.dynamics import Sizes
from worldmodel_env.networks import build_mlp

NUM_RESIDUALS = 1024
MIN_LOG_SCALE = -9
MAX_LOG_SCALE = 1
MAX_LOG_UNCERTAINTY = 5
MAX_OOD_LOGIT = 2.0


class Uncertainty(NamedTuple):
    """The outputs of the uncertainty head."""

    log_uncertainty: Tensor
    """Log of the epistemic uncertainty of the step, shape (...)."""
    log_scale: Tensor
    """Log of the expected error magnitude of each predicted value, shape (..., slots, dim)."""


class UncertaintyHead(nn.Module):
    """An MLP from an observation and an action to an `Uncertainty`.

    Args:
        sizes: The token and action sizes.
        width: Hidden width.
        ood_width: Hidden width of the out-of-distribution (OOD) classifier. 0 disables it.
    """

    residuals: Tensor
    """Standardized residuals of the dynamics on recorded steps, shape (NUM_RESIDUALS, slots, dim).

    Stochastic steps resample them, which preserves the correlations between slots.
    """

    def __init__(self, sizes: Sizes, width: int, ood_width: int) -> None:
        super().__init__()
        num_slot_values = sizes.slots * sizes.dim
        observation_size = 2 * num_slot_values
        self.ood_classifier = build_mlp(observation_size, ood_width, ood_width, 1) if ood_width else None
        self.layers = build_mlp(observation_size + sizes.action, width, width, 1 + num_slot_values)
        self.register_buffer("residuals", torch.zeros(NUM_RESIDUALS, sizes.slots, sizes.dim, dtype=torch.half))

    def forward(self, observation: Tensor, action: Tensor) -> Uncertainty:
        """Predict the uncertainty of a step.

        Args:
            observation: The observation before the step, shape (..., slots, 2 * dim).
            action: Encoded, shape (..., action_size).
        """
        outputs = self.layers(torch.cat([observation.flatten(-2), action], -1))
        log_scale = outputs[..., 1:].clamp(MIN_LOG_SCALE, MAX_LOG_SCALE).unflatten(-1, self.residuals.shape[1:])
        return Uncertainty(outputs[..., 0].clamp(max=MAX_LOG_UNCERTAINTY), log_scale)

    def compute_noise(self, log_scale: Tensor, noise_index: Tensor) -> Tensor:
        """Select one residual per row and scale it to the predicted error magnitude.

        Args:
            log_scale: As `forward` returns, shape (batch, slots, dim).
            noise_index: Random non-negative integers, shape (batch,).

        Returns:
            Additive noise for the predicted slots, shape (batch, slots, dim).
        """
        return log_scale.exp() * self.residuals[noise_index % len(self.residuals)].float()

    def compute_epistemic_uncertainty(self, observation: Tensor, log_uncertainty: Tensor) -> Tensor:
        """Return the maximum of the step's uncertainty and the odds that `observation` is OOD.

        Args:
            observation: The observation before the step, shape (..., slots, 2 * dim).
            log_uncertainty: As `forward` returns, shape (...).
        """
        if self.ood_classifier is None:
            return log_uncertainty.exp()
        ood_logit = self.ood_classifier(observation.flatten(-2))[..., 0].clamp(max=MAX_OOD_LOGIT)
        return log_uncertainty.maximum(ood_logit).exp()
