from collections import deque
from functools import partial

import numpy as np
import pytest
from gymnasium import spaces, wrappers

from support.scripted_env import (
    GRAY_SPACE,
    RGB_SPACE,
    ScriptedEnv,
    assert_recorded_frames_match,
    draw_frame,
    draw_gray_frame,
    record_frames,
)
from worldmodel_env.errors import UserError


def make_channel_stack(draw_image, stack_size, has_zero_padding=False, is_channels_first=False, is_newest_first=False):
    """Return an env that stacks frames internally, so that no wrapper identifies the stack."""
    frames = deque(maxlen=stack_size)

    def observe(step_index):
        frame = np.atleast_3d(draw_image(step_index))
        if step_index == 0:
            padding = np.zeros_like(frame) if has_zero_padding else frame
            frames.extend([padding] * stack_size)
        frames.append(frame)
        stack = np.concatenate(list(reversed(frames) if is_newest_first else frames), axis=2)
        return stack.transpose(2, 0, 1) if is_channels_first else stack

    return ScriptedEnv(spaces.Box(0, 255, observe(0).shape, np.uint8), observe)


@pytest.mark.parametrize("stack_size", [1, 2, 3, 4, 6])
@pytest.mark.parametrize("padding_type", ["reset", "zero"])
@pytest.mark.parametrize(
    ("space", "draw_image"), [(RGB_SPACE, draw_frame), (GRAY_SPACE, draw_gray_frame)], ids=["rgb", "gray"]
)
@pytest.mark.parametrize("is_dict", [False, True])
def test_frame_stack_wrapper_yields_newest_frame(stack_size, padding_type, space, draw_image, is_dict):
    def make_env():
        if is_dict:
            env = ScriptedEnv(spaces.Dict(front=space), lambda index: {"front": draw_image(index)})
        else:
            env = ScriptedEnv(space, draw_image)
        return wrappers.FrameStackObservation(env, stack_size, padding_type=padding_type)

    assert_recorded_frames_match(make_env, draw_image)


@pytest.mark.parametrize("has_zero_padding", [False, True])
@pytest.mark.parametrize("is_channels_first", [False, True])
@pytest.mark.parametrize(
    ("draw_image", "stack_size"), [(draw_gray_frame, 2), (draw_gray_frame, 4), (draw_gray_frame, 6), (draw_frame, 4)]
)
def test_channel_stack_yields_newest_frame(draw_image, stack_size, has_zero_padding, is_channels_first):
    make_env = partial(make_channel_stack, draw_image, stack_size, has_zero_padding, is_channels_first)
    assert_recorded_frames_match(make_env, draw_image)


@pytest.mark.parametrize(
    ("stack_size", "is_newest_first", "message"), [(3, False, "stack of gray frames"), (4, True, "newest frame first")]
)
def test_ambiguous_channel_stack_is_rejected(stack_size, is_newest_first, message):
    make_env = partial(make_channel_stack, draw_gray_frame, stack_size, is_newest_first=is_newest_first)
    with pytest.raises(UserError, match=f"{message}.*FrameStackObservation"):
        record_frames(make_env)
