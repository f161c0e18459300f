"""Describes a stored model."""

from typing import Any

from worldmodel.arguments import PathLike
from worldmodel_env.checkpoints import load
from worldmodel_env.dynamics import NAMED_DYNAMICS
from worldmodel_env.model import ModelCard


def summarize_model(model_source: PathLike) -> dict[str, Any]:
    """Load and verify a model, given its directory or a pretrained name, and return the result of `inspect`."""
    model = load(model_source)
    card = model.card
    return {
        "env": card.source.env_id,
        "objects": card.num_objects,
        "movable": model.movable,
        "observation_shape": model.observation_space.shape,
        "action_space": str(model.action_space),
        "episode_steps": card.longest_episode_steps,
        "dynamics": _get_dynamics_name(card),
        "parameters": sum(parameter.numel() for parameter in model.parameters()),
        "fingerprint": model.fingerprint,
        "real_steps": card.num_real_steps,
        "command": card.command,
    }


def _get_dynamics_name(card: ModelCard) -> str:
    """Return the name of the user's class, or the `--dynamics` name of the settings, or else their kind."""
    if card.custom_dynamics:
        return card.custom_dynamics
    names_by_settings = {settings: name for name, settings in NAMED_DYNAMICS.items()}
    return names_by_settings.get(card.architecture.dynamics, card.architecture.dynamics.kind)
