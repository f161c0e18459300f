"""Validates images and converts them to RGB uint8."""

from typing import Any

import cv2
import numpy as np
from gymnasium import spaces

from worldmodel_env.errors import UserError

FRAME_SIZE = 112
"""Height and width, in pixels, to which frames are resized."""
CHANNEL_COUNTS = (1, 3, 4)
"""Channels of a gray, an RGB and an RGBA image."""
MIN_CAMERA_SIZE = 16
"""In pixels. An observation with a shorter side is read as a symbolic grid, if the env can render."""
RANGE_TOLERANCE = 1e-3
"""Rounding error allowed outside an image's bounds, as a fraction of the upper bound."""


def resize_image(frame: np.ndarray, size: int) -> np.ndarray:
    """Convert an image to a new RGB array of shape (size, size, 3).

    Args:
        frame: Gray, RGB or RGBA, uint8. Channels are last, unless only the first axis has 1, 3 or 4 entries.
        size: Height and width of the result, in pixels.
    """
    frame = np.atleast_3d(frame)
    if frame.ndim == 3 and frame.shape[2] not in CHANNEL_COUNTS and frame.shape[0] in CHANNEL_COUNTS:
        frame = frame.transpose(1, 2, 0)
    has_image_shape = frame.ndim == 3 and frame.shape[2] in CHANNEL_COUNTS and frame.size > 0
    if frame.dtype != np.uint8 or not has_image_shape:
        raise UserError(
            f"The image has dtype {frame.dtype} and shape {frame.shape}. "
            "Pass uint8 (height, width, channels) with 1, 3 or 4 channels."
        )
    rgb = frame.repeat(3, axis=2) if frame.shape[2] == 1 else frame[..., :3]
    return cv2.resize(np.ascontiguousarray(rgb), (size, size), interpolation=cv2.INTER_AREA)


def to_channels_last(array: np.ndarray) -> np.ndarray:
    """Return a (height, width, channels) view of a 2D or 3D image, or of the last frame of a 4D stack."""
    array = np.atleast_3d(array[-1] if array.ndim == 4 else array)
    first_dim, _, last_dim = array.shape
    if last_dim not in CHANNEL_COUNTS and (first_dim in CHANNEL_COUNTS or first_dim < last_dim):
        return array.transpose(1, 2, 0)
    return array


def get_image_shape(space: spaces.Space[Any]) -> tuple[int, ...] | None:
    """Return (height, width, channels) if `space` is a Box of images in [0, 255], or of floats in [0, 1]."""
    if not isinstance(space, spaces.Box) or len(space.shape) not in (2, 3, 4) or not space.low.size:
        return None
    upper_bounds = (1, 255) if space.low.dtype.kind == "f" else (255,)
    if space.low.any() or not any((space.high == bound).all() for bound in upper_bounds):
        return None
    height, width, num_channels = to_channels_last(space.low).shape
    if num_channels not in CHANNEL_COUNTS and (len(space.shape) == 4 or min(height, width) < MIN_CAMERA_SIZE):
        return None
    return height, width, num_channels


class ImageValidator:
    """Checks the observations of a camera against their declared space.

    Args:
        key: The camera's key path, for error messages.
        space: A Box that `get_image_shape` accepts.
    """

    def __init__(self, key: str, space: spaces.Box) -> None:
        self._key = key
        self._space = space
        self._upper_bound = float(space.high.max())
        self._has_exceeded_unit_range = False

    def convert_image(self, value: Any) -> np.ndarray:
        """Return `value` as uint8 in [0, 255], with its shape unchanged.

        Raises:
            UserError: If `value` is outside the space, or is scaled to [0, 1] in a space of [0, 255].
        """
        image = np.asarray(value)
        if image.shape != self._space.shape or image.dtype.kind not in "buif":
            raise self._create_error(f"has dtype {image.dtype} and shape {image.shape}")
        if image.dtype == np.uint8 and self._upper_bound == 255:
            return image
        min_value = float(image.min())
        max_value = float(image.max())
        description = f"has {image.dtype} values from {min_value:g} to {max_value:g}"
        if not _is_in_range(min_value, max_value, self._upper_bound):
            raise self._create_error(description)
        if self._space.low.dtype.kind != "f" and image.dtype.kind == "f" and (image % 1).any():
            raise self._create_error(f"{description}, which are not integers")
        # After a brighter frame, a nearly black frame is a fade and not a wrong scale.
        if max_value > 1 + RANGE_TOLERANCE:
            self._has_exceeded_unit_range = True
        if self._upper_bound == 255 and max_value > 0 and not self._has_exceeded_unit_range:
            raise self._create_error(f"{description}, which would be a black image")
        return _scale_to_uint8(image, self._upper_bound)

    def _create_error(self, problem: str) -> UserError:
        return UserError(
            f"The image observation {self._key!r} {problem}, but its space is {self._space}. "
            "Correct the observation or its space: images are integers in [0, 255], or floats in [0, 1] or [0, 255]."
        )


def convert_rendered_frame(value: Any) -> np.ndarray:
    """Return the result of `render()` as uint8 (height, width, channels).

    Args:
        value: An image in [0, 255], a float image in [0, 1], or a list of images of which the last is the newest.
    """
    if isinstance(value, list | tuple) and value and getattr(value[-1], "ndim", 0) >= 2:
        value = value[-1]
    frame = np.asarray(value)
    remedy = "It must return an image of shape (height, width, 3) with integers in [0, 255] or floats in [0, 1]."
    is_image = frame.dtype.kind in "buif" and frame.ndim in (2, 3) and frame.size > 0
    if not is_image or to_channels_last(frame).shape[2] not in CHANNEL_COUNTS:
        description = f"{frame.dtype} values of shape {frame.shape}" if frame.ndim else repr(value)
        raise UserError(f"render() returned {description}. {remedy}")
    frame = to_channels_last(frame)
    if frame.dtype == np.uint8:
        return frame
    min_value = float(frame.min())
    max_value = float(frame.max())
    # Floats that barely exceed 1 overflow [0, 1]. Read as [0, 255], they would be a black image.
    upper_bound = 1 if frame.dtype.kind in "bf" and max_value < 2 else 255
    if not _is_in_range(min_value, max_value, upper_bound):
        raise UserError(f"render() returned {frame.dtype} values from {min_value:g} to {max_value:g}. {remedy}")
    return _scale_to_uint8(frame, upper_bound)


def _is_in_range(min_value: float, max_value: float, upper_bound: float) -> bool:
    """Return whether the values lie in [0, upper_bound], up to rounding. NaN does not."""
    return min_value / upper_bound >= -RANGE_TOLERANCE and max_value / upper_bound <= 1 + RANGE_TOLERANCE


def _scale_to_uint8(image: np.ndarray, upper_bound: float) -> np.ndarray:
    return (image * (255 / upper_bound)).round().clip(0, 255).astype(np.uint8)
