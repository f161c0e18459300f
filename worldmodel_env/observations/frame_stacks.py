"""Extracts the newest frame of observations that stack frames along the channel axis."""

from typing import Any

import gymnasium
import numpy as np

from worldmodel_env.errors import UserError
from worldmodel_env.observations.images import CHANNEL_COUNTS, get_image_shape
from worldmodel_env.observations.key_paths import list_subspaces
from worldmodel_env.observations.wrapper_chain import list_wrapper_chain

MIN_SHIFTS = 2
"""Consecutive channel shifts that prove a stack. A single shift also occurs when a blue object appears."""


def find_frame_channels(env: gymnasium.Env[Any, Any], key: str, num_channels: int) -> int | None:
    """Return the channels per frame if a frame stack wrapper of `env` explains an image's channel count.

    Args:
        env: The outermost env.
        key: The image's key path.
        num_channels: The image's channel count.
    """
    for layer in list_wrapper_chain(env)[:-1]:
        if "stack" not in type(layer).__name__.lower():
            continue
        frame_subspaces = list_subspaces(layer.env.observation_space)
        stack_subspaces = list_subspaces(layer.observation_space)
        # A later wrapper may have renamed the key.
        candidate_keys = [key] if key in stack_subspaces else list(stack_subspaces)
        for candidate_key in candidate_keys:
            if candidate_key not in frame_subspaces:
                continue
            frame_shape = get_image_shape(frame_subspaces[candidate_key].space)
            if frame_shape is None:
                continue
            height, width, frame_channels = frame_shape
            stack_size = np.prod(stack_subspaces[candidate_key].space.shape or 0)
            if frame_channels < num_channels and stack_size == height * width * num_channels:
                return frame_channels
    return None


class FrameUnstacker:
    """Returns the newest frame of each image in a sequence, or the image itself if it is not a stack.

    Without `frame_channels`, a stack is recognized by its contents: at reset, its older frames are copies of the
    newest or zeros, and every step shifts its channels by one frame.

    Args:
        key: The image's key path, for error messages.
        frame_channels: Channels per frame, if known.
    """

    def __init__(self, key: str, frame_channels: int | None) -> None:
        self._key = key
        self._frame_channels = frame_channels
        self.reset()

    def reset(self) -> None:
        """Discard the evidence of the previous episode."""
        self._previous_image: np.ndarray | None = None
        # Channels per frame that are consistent with every image since the last padded stack.
        self._candidates: list[int] = []
        # Channels per frame of the last padded stack whose newest channel was not uniform.
        self._padded_channels: int | None = None
        self._num_shifts = 0

    def extract_frame(self, image: np.ndarray) -> np.ndarray:
        """Convert uint8 (height, width, channels) to uint8 (height, width, 1, 3 or 4)."""
        if image.shape[2] == 1:
            return image
        frame_channels = self._frame_channels or self._infer_frame_channels(image)
        return image[..., -frame_channels:]

    def _infer_frame_channels(self, image: np.ndarray) -> int:
        previous = image if self._previous_image is None else self._previous_image
        self._previous_image = image.copy()
        self._update_candidates(previous, image)
        if self._candidates:
            return self._candidates[0]
        if self._padded_channels is not None:
            # A frame skip outside the stack shifts it by several frames.
            if _is_shifted(image, previous, self._padded_channels):
                raise self._create_error(image, "is a frame stack with the newest frame first")
            return self._padded_channels
        if image.shape[2] not in CHANNEL_COUNTS:
            raise self._create_error(image, "is neither gray, RGB, RGBA nor a recognizable frame stack")
        self._check_not_gray_stack(previous, image)
        return image.shape[2]

    def _update_candidates(self, previous: np.ndarray, image: np.ndarray) -> None:
        self._candidates = [channels for channels in self._candidates if _is_shifted(previous, image, channels)]
        if not self._candidates:
            self._candidates = [channels for channels in CHANNEL_COUNTS if _is_padded(image, channels)]
            if self._candidates and np.ptp(image[..., -1]) > 0:
                self._padded_channels = self._candidates[0]

    def _check_not_gray_stack(self, previous: np.ndarray, image: np.ndarray) -> None:
        is_shifted = _is_shifted(previous, image, 1) and not np.array_equal(previous, image)
        self._num_shifts = self._num_shifts + 1 if is_shifted else 0
        if self._num_shifts >= MIN_SHIFTS:
            raise self._create_error(image, "has the shape of a color image but is a stack of gray frames")

    def _create_error(self, image: np.ndarray, problem: str) -> UserError:
        return UserError(
            f"The image observation {self._key!r}, with {image.shape[2]} channels, {problem}. "
            "Observe a single frame, or stack frames with gymnasium.wrappers.FrameStackObservation."
        )


def _is_shifted(previous: np.ndarray, image: np.ndarray, frame_channels: int) -> bool:
    """Return whether `image` is `previous` without its oldest frame and with a new frame appended."""
    older_frames = image[..., :-frame_channels]
    expected = previous[..., frame_channels:]
    # The first row usually rejects a color image without a full comparison.
    return np.array_equal(older_frames[0], expected[0]) and np.array_equal(older_frames, expected)


def _is_padded(image: np.ndarray, frame_channels: int) -> bool:
    """Return whether `image` is a stack whose older frames are zeros or copies of the newest."""
    num_channels = image.shape[2]
    # RGB images are often gray or pure blue, and an RGBA image is usually opaque.
    is_color = num_channels == 3 or (num_channels == 4 and image[..., 3].min() == 255)
    if is_color or num_channels % frame_channels != 0 or num_channels == frame_channels:
        return False
    return _is_shifted(image, image, frame_channels) or not image[..., :-frame_channels].any()
