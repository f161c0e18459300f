"""Saves and loads models. A model is a directory with model.json and weights.safetensors."""

from worldmodel_env.checkpoints.devices import validate_device
from worldmodel_env.checkpoints.loading import load
from worldmodel_env.checkpoints.locations import PRETRAINED_DIRECTORY
from worldmodel_env.checkpoints.saving import save

__all__ = ["PRETRAINED_DIRECTORY", "load", "save", "validate_device"]
