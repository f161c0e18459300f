"""Builds a model from its name or directory."""

import os
from pathlib import Path

import torch

from worldmodel_env.checkpoints.devices import validate_device
from worldmodel_env.checkpoints.limits import AllocationLimit
from worldmodel_env.checkpoints.locations import resolve_model_directory
from worldmodel_env.checkpoints.metadata import WEIGHTS_FILE_NAME
from worldmodel_env.checkpoints.reading import REMEDY, read_checkpoint, translate_weights_errors
from worldmodel_env.dynamics import Dynamics
from worldmodel_env.errors import UserError
from worldmodel_env.model import WorldModel

_IMPORTING_PROCESS_ID = os.getpid()


def load(
    model: str | Path | WorldModel, device: str | torch.device | None = None, dynamics: type[Dynamics] | None = None
) -> WorldModel:
    """Load a model of any released format, frozen and in evaluation mode. No code in its files is executed.

    Args:
        model: The name of a shipped model, a directory, or a Hugging Face repository as OWNER/NAME.
            A `WorldModel` is returned as it is, after a move to `device`.
        device: The torch device. By default, a model is loaded on the CPU.
        dynamics: The user-defined dynamics class that the model was trained with, if any.

    Raises:
        FileNotFoundError: The model or one of its files does not exist.
        UserError: A file is damaged or of a newer format, `device` is unavailable, or `dynamics` is missing.
    """
    if os.getpid() != _IMPORTING_PROCESS_ID:
        # In a forked process, as under AsyncVectorEnv, torch would deadlock on its parent's thread pool.
        torch.set_num_threads(1)
    if device is not None:
        device = validate_device(device)
    if not isinstance(model, WorldModel):
        model = _load_directory(resolve_model_directory(model), dynamics)
    return model if device is None else model.to(device)


def _load_directory(directory: Path, dynamics: type[Dynamics] | None) -> WorldModel:
    checkpoint = read_checkpoint(directory)
    if checkpoint.card.custom_dynamics is not None and dynamics is None:
        raise UserError(
            f"{directory} was trained with the dynamics class {checkpoint.card.custom_dynamics!r}. "
            "Pass that class: worldmodel_env.load(directory, dynamics=YourClass)."
        )
    with translate_weights_errors(directory):
        # Weight initialization must not advance the caller's RNG. A stored value takes at least one byte.
        with torch.random.fork_rng(devices=[]), AllocationLimit(checkpoint.num_weight_bytes):
            model = WorldModel(checkpoint.card, dynamics)
        model.load_state_dict(checkpoint.tensors)
        model.initial_states.check_step_indices()
    for name, tensor in model.state_dict().items():
        if not tensor.isfinite().all():
            raise UserError(f"{directory / WEIGHTS_FILE_NAME} holds NaN or infinity in {name}. {REMEDY}")
    if checkpoint.fingerprint is not None:
        model.pin_fingerprint(checkpoint.fingerprint)
    return model.requires_grad_(False).eval()
