"""Imports CausalWorld, which was written for gym, without side effects on the process."""

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import gymnasium

from worldmodel_env.errors import require_dependency

__all__ = ["CausalWorld", "generate_task", "pybullet"]

INSTALL_COMMAND = "pip install pybullet==3.2.7 && pip install --no-deps causal-world==1.2"


@contextmanager
def _isolate_import() -> Iterator[None]:
    """Provide gymnasium as `gym`, and restore the root logger's level and the warning filters."""
    log_level = logging.root.level
    gym_module = sys.modules.get("gym")
    sys.modules["gym"] = gymnasium
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.root.setLevel(log_level)
        del sys.modules["gym"]
        if gym_module is not None:
            sys.modules["gym"] = gym_module


with require_dependency("The CausalWorld simulator", INSTALL_COMMAND):
    import pybullet

    with _isolate_import():
        from causal_world.envs import CausalWorld
        from causal_world.task_generators import generate_task
