"""Converts a stream of images to episodes without actions."""

from collections.abc import Iterable, Iterator

import numpy as np

from worldmodel_env.episodes.episode import DEFAULT_FPS, MAX_EPISODE_STEPS, Episode, Source
from worldmodel_env.errors import UserError
from worldmodel_env.observations import resize_image


def split_into_clips(images: Iterable[np.ndarray], frame_size: int, fps: float = DEFAULT_FPS) -> Iterator[Episode]:
    """Resize `images`, and yield them as episodes of at most MAX_EPISODE_STEPS steps.

    Consecutive episodes share a frame, so that no transition is lost.

    Args:
        images: Gray, RGB or RGBA images, uint8, in temporal order.
        frame_size: Height and width of the episodes' frames, in pixels.
        fps: Frames per second.
    """
    frames: list[np.ndarray] = []
    for image in images:
        if len(frames) > MAX_EPISODE_STEPS:
            yield Episode(np.stack(frames), source=Source(fps=fps))
            frames = frames[-1:]
        frames.append(resize_image(image, frame_size))
    if len(frames) < 2:
        raise UserError(f"it has {len(frames)} frames. An episode needs at least 2.")
    yield Episode(np.stack(frames), source=Source(fps=fps))
