"""Validates the torch device that a model is placed on."""

import torch

from worldmodel_env.errors import UserError


def validate_device(device: str | torch.device) -> torch.device:
    """Return `device` as a `torch.device`, or raise UserError if a tensor cannot be allocated on it."""
    try:
        return torch.zeros(1, device=device).device
    except (RuntimeError, AssertionError) as error:
        raise UserError(
            f"The device {device!r} cannot be used ({error}). Choose cpu, or a GPU that is available to torch."
        ) from error
