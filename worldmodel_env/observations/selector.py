"""Selects the camera and the proprioception in an observation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import gymnasium
import numpy as np
from gymnasium import spaces

from worldmodel_env.errors import UserError
from worldmodel_env.observations.adapters import create_adapter
from worldmodel_env.observations.frame_stacks import FrameUnstacker, find_frame_channels
from worldmodel_env.observations.images import (
    CHANNEL_COUNTS,
    MIN_CAMERA_SIZE,
    ImageValidator,
    get_image_shape,
    to_channels_last,
)
from worldmodel_env.observations.key_paths import ROOT_KEY, Subspace, list_subspaces


class ObservationSelector:
    """Selects the entries of an observation that a model reads.

    All other entries are dropped, so that privileged simulator state cannot reach the model.
    The default camera is the first that exists of: a top-level image, `render()`, a nested image or a frame stack.
    A model whose `Source` names no camera was trained on that default.

    Args:
        space: The observation space.
        camera: The key path of the image, such as "sensors/front". Among several images, "pixels" is the default.
        proprio: The key paths of the proprioception. By default "proprio", if that key exists.
        can_render: Whether `render()` can supply the image.
        env: The env, if available. Its wrappers identify frame stacks and symbolic grids.

    Attributes:
        camera: The key path of the image, or None if the observation supplies none.
        preferred_camera: As `camera`, but the only nested image or frame stack takes precedence over `render()`.
        proprio: The key paths of the proprioception, in the order of concatenation.
    """

    def __init__(
        self,
        space: spaces.Space[Any],
        camera: str | None,
        proprio: Sequence[str] | None,
        can_render: bool = False,
        env: gymnasium.Env[Any, Any] | None = None,
    ) -> None:
        self.has_keys = isinstance(space, spaces.Dict | spaces.Tuple)
        self.subspaces = list_subspaces(space)
        images = _find_images(self.subspaces, env)
        if camera is not None and camera not in images:
            raise UserError(f"The camera {camera!r} is not an image in the observation. Choose from {list(images)}.")

        candidate_keys = [key for key, image in images.items() if not image.is_symbolic]
        if can_render:
            candidate_keys = [key for key in candidate_keys if not images[key].is_ambiguous]
        top_level_keys = [key for key in candidate_keys if images[key].is_top_level_frame]
        default_keys = top_level_keys if top_level_keys or can_render else candidate_keys
        self.camera = camera or _select_default_camera(default_keys)
        self.preferred_camera = self.camera
        if self.camera is None and len(candidate_keys) == 1:
            self.preferred_camera = candidate_keys[0]

        self.proprio = self._select_proprio(proprio)
        if self.camera is not None:
            self._validator = ImageValidator(self.camera, cast(spaces.Box, self.subspaces[self.camera].space))
            self._unstacker = FrameUnstacker(self.camera, images[self.camera].frame_channels)

    @property
    def proprio_size(self) -> int:
        """Length of the flattened proprioception."""
        return sum(spaces.flatdim(self.subspaces[key].space) for key in self.proprio)

    def reset(self) -> None:
        """Start a new episode."""
        if self.camera is not None:
            self._unstacker.reset()

    def extract_frame(self, observation: Any) -> np.ndarray:
        """Return the camera's newest frame, uint8 (height, width, 1, 3 or 4). Call it in step order."""
        assert self.camera is not None
        image = self._validator.convert_image(self.subspaces[self.camera].get_value(observation))
        return self._unstacker.extract_frame(to_channels_last(image))

    def extract_proprio(self, observation: Any) -> np.ndarray:
        """Return the flattened proprioception, float32 (proprio_size,)."""
        vectors = []
        for key in self.proprio:
            subspace = self.subspaces[key]
            vector = np.asarray(spaces.flatten(subspace.space, subspace.get_value(observation)), np.float32)
            if vector.size != spaces.flatdim(subspace.space) or not np.isfinite(vector).all():
                raise UserError(
                    f"The proprioception {key!r} is {vector}, but must be finite, without NaN, "
                    f"and have the size of its space {subspace.space}. Correct the observation or its space."
                )
            vectors.append(vector)
        return np.concatenate(vectors)

    def describe_keys(self) -> dict[str, Any]:
        """Return the image's origin (a key path or "render()"), and the key paths that are kept and dropped."""
        kept_keys = list(self.proprio) if self.camera is None else [self.camera, *self.proprio]
        kept_paths = [self.subspaces[key].path for key in kept_keys]
        dropped_keys = []
        for key, subspace in self.subspaces.items():
            is_kept = any(subspace.path[: len(path)] == path for path in kept_paths)
            if subspace.is_leaf and not is_kept:
                dropped_keys.append(key)
        if not self.has_keys:
            kept_keys = ["observation"] * len(kept_keys)
            dropped_keys = ["observation"] * len(dropped_keys)
        image_origin = "render()" if self.camera is None else kept_keys[0]
        return {"image": image_origin, "kept": kept_keys, "dropped": dropped_keys}

    def _select_proprio(self, proprio: Sequence[str] | None) -> list[str]:
        available_keys = [
            key
            for key, subspace in self.subspaces.items()
            if self.has_keys and key != self.camera and _is_flattenable(subspace.space)
        ]
        if proprio is None:
            return ["proprio"] if "proprio" in available_keys else []
        for key in proprio:
            if key not in available_keys:
                raise UserError(f"The observation has no proprioception {key!r}. Choose from {available_keys}.")
        return list(proprio)


@dataclass(frozen=True, kw_only=True)
class _ImageEntry:
    """An entry of an observation whose space could describe images."""

    frame_channels: int | None
    """Channels per frame, if a wrapper stacks frames along the channel axis."""
    is_symbolic: bool
    """Whether the simulator is known to store symbols in it."""
    is_ambiguous: bool
    """Whether it is very small or has an unexplained channel count, so that `render()` is preferable."""
    is_top_level_frame: bool
    """Whether it is a single gray, RGB or RGBA frame that is not nested."""


def _find_images(subspaces: dict[str, Subspace], env: gymnasium.Env[Any, Any] | None) -> dict[str, _ImageEntry]:
    images = {}
    for key, (path, space) in subspaces.items():
        shape = get_image_shape(space)
        if shape is None:
            continue
        height, width, num_channels = shape
        frame_channels = None if env is None else find_frame_channels(env, key, num_channels)
        has_color_channels = num_channels in CHANNEL_COUNTS
        has_known_channels = has_color_channels or frame_channels is not None
        has_stack_axis = len(space.shape or ()) == 4
        images[key] = _ImageEntry(
            frame_channels=frame_channels,
            is_symbolic=env is not None and create_adapter(env).is_symbolic(shape),
            is_ambiguous=min(height, width) < MIN_CAMERA_SIZE or not has_known_channels,
            is_top_level_frame=has_color_channels and not has_stack_axis and path in ((), (key,)),
        )
    return images


def _select_default_camera(keys: list[str]) -> str | None:
    if ROOT_KEY in keys:
        return ROOT_KEY
    if len(keys) > 1:
        raise UserError(f"The observation has the images {keys}. Select the camera with camera= or --camera.")
    return keys[0] if keys else None


def _is_flattenable(space: spaces.Space[Any]) -> bool:
    try:
        return space.is_np_flattenable and spaces.flatdim(space) > 0
    except NotImplementedError, ValueError:
        return False
