"""Real simulators as Gymnasium envs. Importing this package registers the Pixels-* and Real-* ids."""

import gymnasium

from worldmodel_env.worlds import PRETRAINED_WORLDS, WORLDS


def _register_envs() -> None:
    for world in WORLDS.values():
        gymnasium.register(world.pixels_id, world.entry_point, max_episode_steps=world.max_episode_steps)

    twin_entry_point = "collectors.twin:Twin"
    gymnasium.register("Real-v0", twin_entry_point)
    for world in PRETRAINED_WORLDS.values():
        gymnasium.register(
            world.real_id,
            twin_entry_point,
            max_episode_steps=world.max_episode_steps,
            kwargs={"model": world.name},
        )


_register_envs()
