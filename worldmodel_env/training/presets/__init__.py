"""The settings of a training run, and the named presets."""

from worldmodel_env.training.presets.catalog import FIXED_CAMERA, MOVING_CAMERA, PAPER, PRESETS, VIDEO
from worldmodel_env.training.presets.preset import Preset
from worldmodel_env.training.presets.selection import list_default_presets, select_default_preset
from worldmodel_env.training.stages.squared_error import SquaredError

__all__ = [
    "FIXED_CAMERA",
    "MOVING_CAMERA",
    "PAPER",
    "PRESETS",
    "VIDEO",
    "Preset",
    "SquaredError",
    "list_default_presets",
    "select_default_preset",
]
