"""A learned world model as a Gymnasium env. Importing this registers the Imagined-* ids."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import gymnasium

from worldmodel_env.library_defaults import set_library_defaults
from worldmodel_env.opengl import install_triton_guard
from worldmodel_env.worlds import PRETRAINED_WORLDS

if TYPE_CHECKING:
    from worldmodel_env.checkpoints import load
    from worldmodel_env.dynamics import Dynamics
    from worldmodel_env.envs.encoded import Encoded
    from worldmodel_env.episodes import Episode, Episodes
    from worldmodel_env.model import WorldModel

__all__ = ["Dynamics", "Encoded", "Episode", "Episodes", "WorldModel", "load"]

set_library_defaults()
install_triton_guard()

# Imported on first use, so that registering the ids does not wait for torch.
_LAZY_MODULES = {
    "Dynamics": "dynamics",
    "Encoded": "envs.encoded",
    "Episode": "episodes",
    "Episodes": "episodes",
    "WorldModel": "model",
    "load": "checkpoints",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY_MODULES[name]}"), name)


def _register_env(env_id: str, **settings: Any) -> None:
    gymnasium.register(
        env_id,
        "worldmodel_env.envs.single:ImaginedEnv",
        vector_entry_point="worldmodel_env.envs.vector:ImaginedVectorEnv",
        **settings,
    )


_register_env("Imagined-v0")
for _world in PRETRAINED_WORLDS.values():
    _register_env(_world.imagined_id, max_episode_steps=_world.max_episode_steps, kwargs={"model": _world.name})
