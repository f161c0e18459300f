"""Replaces the dynamics of a trained model, so that architectures can be compared on the same slots."""

from dataclasses import replace

from worldmodel_env import WorldModel
from worldmodel_env.model import Trajectories
from worldmodel_env.training.presets import Preset
from worldmodel_env.training.stage_cache import StageCache
from worldmodel_env.training.stages.dynamics import train_dynamics

SHARED_ATTRIBUTES = ("encoder", "outcome", "cloned_policy", "initial_states", "reward_mean", "reward_scale")
"""The modules and buffers of a model that do not depend on its dynamics."""


def train_replacement_dynamics(
    base_model: WorldModel, preset: Preset, trajectories: Trajectories, stage_cache: StageCache
) -> WorldModel:
    """Return a model with newly trained dynamics, which shares SHARED_ATTRIBUTES with `base_model`.

    Args:
        base_model: A trained model. It is not modified.
        preset: Provides the architecture and the training settings of the dynamics.
        trajectories: The training episodes, encoded by `base_model`.
        stage_cache: Seeds the training, and stores its result.
    """
    architecture = replace(base_model.card.architecture, dynamics=preset.architecture.dynamics)
    model = WorldModel(replace(base_model.card, architecture=architecture)).requires_grad_(False)
    for name in SHARED_ATTRIBUTES:
        setattr(model, name, getattr(base_model, name))
    cache_key = (base_model.fingerprint, len(trajectories), architecture, preset.dynamics)
    stage_cache.load_or_train(
        "dynamics", cache_key, model.dynamics, lambda: train_dynamics(model, trajectories, preset.dynamics)
    )
    return model
