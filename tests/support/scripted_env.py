"""An env with scripted observations, for the tests of cameras and time limits."""

import gymnasium
import numpy as np
from gymnasium import spaces

from collectors.env_factory import EnvFactory
from worldmodel_env.observations import resize_image

IMAGE_SIZE = 32
RGB_SPACE = spaces.Box(0, 255, (IMAGE_SIZE, IMAGE_SIZE, 3), np.uint8)
GRAY_SPACE = spaces.Box(0, 255, (IMAGE_SIZE, IMAGE_SIZE), np.uint8)
VECTOR_SPACE = spaces.Box(0, 1000, (1,), np.float32)
NUM_STEPS = 5


def draw_frame(step_index):
    frame = np.full(RGB_SPACE.shape, (30, 60, 90), np.uint8)
    frame[8:12, step_index % IMAGE_SIZE] = (255, 200, 0)
    return frame


def draw_gray_frame(step_index):
    return draw_frame(step_index)[..., 0]


class ScriptedEnv(gymnasium.Env):
    """Its observation, rendering and truncation are functions of the step index."""

    action_space = spaces.Discrete(2)

    def __init__(self, space=RGB_SPACE, observe=draw_frame, render=None, is_truncated=lambda env: False):
        self.observation_space = space
        self.render_mode = "rgb_array" if render else None
        self._observe = observe
        self._render = render
        self._is_truncated = is_truncated

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.step_index = 0
        return self._observe(0), {}

    def step(self, action):
        self.step_index += 1
        return self._observe(self.step_index), 0.0, False, self._is_truncated(self), {}

    def render(self):
        return self._render(self.step_index)


def make_nested_env(render=None):
    """Return an env with a nested camera, nested proprioception and subspaces that cannot be flattened."""
    space = spaces.Dict(
        sensors=spaces.Tuple([RGB_SPACE, spaces.Dict(joints=VECTOR_SPACE)]),
        mission=spaces.Space(),
        history=spaces.Sequence(VECTOR_SPACE),
        name=spaces.Text(5),
    )

    def observe(step_index):
        return {"sensors": (draw_frame(step_index), {"joints": np.float32([step_index])})}

    return ScriptedEnv(space, observe, render)


def record_frames(make_env):
    """Return the reset frame and the next NUM_STEPS frames, as a collector sees them."""
    with EnvFactory(make_env, size=IMAGE_SIZE)() as env:
        observations = [env.reset(seed=0)[0]]
        observations += [env.step(0)[0] for _ in range(NUM_STEPS)]
    return np.stack([observation["pixels"] for observation in observations])


def assert_recorded_frames_match(make_env, draw_image=draw_frame):
    expected = [resize_image(draw_image(step_index), IMAGE_SIZE) for step_index in range(NUM_STEPS + 1)]
    np.testing.assert_array_equal(record_frames(make_env), expected)


def count_episode_steps(env, max_steps=1200):
    """Return the length of an episode with the constant action 0, or None if it exceeds `max_steps`."""
    env.reset(seed=0)
    for num_steps in range(1, max_steps + 1):
        _, _, terminated, truncated, _ = env.step(0)
        if terminated or truncated:
            return num_steps
    return None
