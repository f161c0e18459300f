"""A minimal user env, and a preset that learns it in seconds."""

from dataclasses import replace

import gymnasium
import numpy as np

from worldmodel_env.training.presets import PRESETS


class Corridor(gymnasium.Env):
    """A user's env, with discrete actions that start at 1. The reward is 1 per step, and the end cells are terminal."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

    def __init__(self, render_mode="rgb_array"):
        self.render_mode = render_mode
        self.observation_space = gymnasium.spaces.Discrete(8)
        self.action_space = gymnasium.spaces.Discrete(2, start=1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = int(self.np_random.integers(2, 6))
        return self.cell, {}

    def step(self, action):
        self.cell += 1 if action == 2 else -1
        return self.cell, 1.0, self.cell in (0, 7), False, {}

    def render(self):
        frame = np.zeros((64, 128, 3), np.uint8)
        frame[24:40, 16 * self.cell : 16 * self.cell + 16] = (255, 200, 0)
        return frame


gymnasium.register("Corridor-v0", Corridor, max_episode_steps=20)


def create_corridor_preset():
    """Return a longer `tiny` preset without a tracker, which would smooth out alternating steps."""
    tiny = PRESETS["tiny"]
    steps_by_stage = {"outcome": 300, "dynamics": 200, "uncertainty": 100, "actor": 60}
    return replace(
        tiny.with_perception(replace(tiny.architecture.perception, tracker_width=0)),
        perception=replace(tiny.perception, extractor_steps=200),
        **{name: replace(getattr(tiny, name), num_steps=num_steps) for name, num_steps in steps_by_stage.items()},
    )
