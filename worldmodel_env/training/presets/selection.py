"""Selects the default preset for a set of episodes."""

from collections.abc import Sequence

import numpy as np

from worldmodel_env.episodes import Episode, Episodes
from worldmodel_env.training.presets.catalog import FIXED_CAMERA, MOVING_CAMERA, PRESETS, VIDEO
from worldmodel_env.training.presets.preset import Preset
from worldmodel_env.worlds import WORLDS

MAX_SAMPLED_EPISODES = 12
MAX_SAMPLED_FRAMES = 200
PIXEL_NOISE_THRESHOLD = 2
"""Largest difference, in uint8 levels, at which a pixel counts as unchanged."""
CAMERA_MOTION_THRESHOLD = 0.35
"""The camera moves if more than this fraction of the pixels changes in a tenth of the steps."""


def select_default_preset(episodes: Episodes) -> Preset:
    """Return the preset of the episodes' world if it has one, or else the one for their camera and actions."""
    source = episodes.get_common_source()
    for name, world in WORLDS.items():
        if source.env_id == world.pixels_id and name in PRESETS:
            return PRESETS[name]
    if has_camera_motion(episodes):
        return MOVING_CAMERA
    return FIXED_CAMERA if source.actions else VIDEO


def list_default_presets(env_id: str | None = None) -> list[Preset]:
    """List the presets that `select_default_preset` can select, before there are episodes.

    Args:
        env_id: The world name or Gymnasium id of the env to record. None stands for episodes of any source.
    """
    world_names = [name for name in WORLDS if name in PRESETS]
    if env_id is None:
        return [FIXED_CAMERA, MOVING_CAMERA, VIDEO, *(PRESETS[name] for name in world_names)]
    world_presets = [PRESETS[name] for name in world_names if env_id in (name, WORLDS[name].pixels_id)]
    return world_presets or [FIXED_CAMERA, MOVING_CAMERA]


def has_camera_motion(episodes: Sequence[Episode]) -> bool:
    """Return whether a large fraction of the pixels often changes between consecutive frames."""
    episode_indices = np.unique(np.linspace(0, len(episodes) - 1, MAX_SAMPLED_EPISODES, dtype=int))
    changed_fractions: list[float] = []
    for episode_index in episode_indices.tolist():
        frames = episodes[episode_index].valid_frames[:MAX_SAMPLED_FRAMES].astype(np.int16)
        is_changed = np.abs(np.diff(frames, axis=0)).max(-1) > PIXEL_NOISE_THRESHOLD
        changed_fractions.extend(is_changed.mean((1, 2)))
    if not changed_fractions:
        return False
    return bool(np.quantile(changed_fractions, 0.9) > CAMERA_MOTION_THRESHOLD)
