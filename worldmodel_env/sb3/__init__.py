"""Stable-Baselines3 support: vector envs, action conversion and a features extractor."""

from worldmodel_env.errors import require_dependency
from worldmodel_env.library_defaults import preload_matplotlib
from worldmodel_env.random_state import preserve_global_rng_state

with require_dependency("worldmodel_env.sb3", "pip install stable-baselines3"), preserve_global_rng_state():
    preload_matplotlib()
    import stable_baselines3  # noqa: F401

from worldmodel_env.sb3.actions import own_actions, to_sb3_space
from worldmodel_env.sb3.extractor import SlotExtractor
from worldmodel_env.sb3.factory import make_vec_env

__all__ = ["SlotExtractor", "make_vec_env", "own_actions", "to_sb3_space"]
