from functools import partial

import numpy as np
import pytest
from gymnasium import spaces

from collectors.env_factory import EnvFactory
from support.scripted_env import (
    IMAGE_SIZE,
    RGB_SPACE,
    VECTOR_SPACE,
    ScriptedEnv,
    assert_recorded_frames_match,
    draw_frame,
    record_frames,
)
from worldmodel_env.errors import UserError

RGB_SHAPE = RGB_SPACE.shape
RGBA_SPACE = spaces.Box(0, 255, (IMAGE_SIZE, IMAGE_SIZE, 4), np.uint8)
CHANNELS_FIRST_SPACE = spaces.Box(0, 255, (3, IMAGE_SIZE, IMAGE_SIZE), np.uint8)


def make_rendering_env(render):
    return ScriptedEnv(VECTOR_SPACE, lambda index: np.float32([index]), render)


@pytest.mark.parametrize(
    ("space", "observe"),
    [
        (RGBA_SPACE, lambda index: np.insert(draw_frame(index), 3, 255, axis=2)),
        (RGBA_SPACE, lambda index: np.insert(draw_frame(index), 3, 7 * index, axis=2)),
        (CHANNELS_FIRST_SPACE, lambda index: draw_frame(index).transpose(2, 0, 1)),
        (spaces.Box(0, 1, RGB_SHAPE), lambda index: draw_frame(index) / 255),
        (spaces.Box(0, 255, RGB_SHAPE), lambda index: draw_frame(index).astype(np.float32)),
    ],
)
def test_color_image_keeps_its_colors(space, observe):
    assert_recorded_frames_match(partial(ScriptedEnv, space, observe))


@pytest.mark.parametrize(
    ("shape", "max_value", "dtype"),
    [((20, 30), 255, np.uint8), ((5, 9, 4), 255, np.uint8), ((3, 40, 20), 255, np.uint8), ((30, 30, 3), 1, np.float32)],
)
def test_image_is_converted_to_rgb_of_same_brightness(shape, max_value, dtype):
    space = spaces.Dict(screen=spaces.Box(0, max_value, shape, dtype), secret=spaces.Discrete(3), seed=0)
    env = EnvFactory(partial(ScriptedEnv, space, lambda _: space.sample()))()
    observation, _ = env.reset(seed=0)
    assert list(observation) == ["pixels"]
    assert observation in env.observation_space
    assert 110 < observation["pixels"].mean() < 145


@pytest.mark.parametrize(
    ("space", "image", "message"),
    [
        (spaces.Box(0, 1, RGB_SHAPE), draw_frame(0), "from 0 to 255"),
        (spaces.Box(0, 255, RGB_SHAPE), draw_frame(0) / 255, "from 0 to 1"),
        (RGB_SPACE, draw_frame(0) / 255, "from 0 to 1"),
        (spaces.Box(0, 1, RGB_SHAPE), draw_frame(0) / 255 - 0.5, "from -0.5 to 0.5"),
        (spaces.Box(0, 1, RGB_SHAPE), np.full(RGB_SHAPE, np.nan), "nan"),
        (RGB_SPACE, draw_frame(0).astype(int) * 2, "from 0 to 510"),
        (RGB_SPACE, draw_frame(0)[1:], r"\(31, 32, 3\)"),
        (RGB_SPACE, None, "object"),
    ],
)
def test_image_outside_its_space_is_rejected(space, image, message):
    with pytest.raises(UserError, match=message):
        record_frames(partial(ScriptedEnv, space, lambda _: image))


@pytest.mark.parametrize(
    "render",
    [
        lambda index: draw_frame(index) / 255,
        lambda index: draw_frame(index).astype(float),
        lambda index: draw_frame(index).tolist(),
        lambda index: [draw_frame(0), draw_frame(index)],
    ],
)
def test_rendered_frame_is_converted(render):
    assert_recorded_frames_match(partial(make_rendering_env, render))


@pytest.mark.parametrize("value", [None, [], "text", np.full(RGB_SHAPE, np.nan), np.full(RGB_SHAPE, -1.0)])
def test_invalid_rendered_frame_is_rejected(value):
    with pytest.raises(UserError, match=r"render\(\) returned"):
        record_frames(partial(make_rendering_env, lambda _: value))
