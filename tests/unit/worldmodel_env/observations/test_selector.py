from functools import partial

import numpy as np
import pytest
from gymnasium import spaces

from collectors.env_factory import EnvFactory
from support.scripted_env import (
    IMAGE_SIZE,
    RGB_SPACE,
    VECTOR_SPACE,
    assert_recorded_frames_match,
    draw_gray_frame,
    make_nested_env,
)
from worldmodel_env.envs.pixels import Pixels
from worldmodel_env.errors import UserError
from worldmodel_env.observations import ObservationSelector


def test_nested_camera_precedes_render_in_new_recordings():
    make_env = partial(make_nested_env, draw_gray_frame)
    assert_recorded_frames_match(make_env)
    assert EnvFactory(make_env)().selected_keys[0] == "sensors/0"


def test_render_precedes_nested_camera_for_model_without_camera_key():
    observation, _ = Pixels(make_nested_env(draw_gray_frame), IMAGE_SIZE).reset()
    np.testing.assert_array_equal(observation["pixels"][..., 2], draw_gray_frame(0))


def test_unflattenable_proprio_is_rejected():
    with pytest.raises(UserError, match="no proprioception 'mission'"):
        EnvFactory(make_nested_env, proprio=["mission"])()


def test_pixels_key_is_default_among_several_images():
    assert ObservationSelector(spaces.Dict(front=RGB_SPACE, pixels=RGB_SPACE), None, None).camera == "pixels"


def test_non_image_camera_is_rejected():
    with pytest.raises(UserError, match=r"'joints' is not an image.*\['front'\]"):
        ObservationSelector(spaces.Dict(front=RGB_SPACE, joints=VECTOR_SPACE), "joints", None)


def test_proprio_is_concatenated_in_requested_order():
    selector = ObservationSelector(
        spaces.Dict(pixels=RGB_SPACE, arm=VECTOR_SPACE, gear=spaces.Discrete(2)), None, ["gear", "arm"]
    )
    assert selector.proprio_size == 3
    assert selector.extract_proprio({"arm": np.float32([7]), "gear": 1}).tolist() == [0, 1, 7]
