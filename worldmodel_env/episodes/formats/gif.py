"""Reads animated GIFs."""

from collections.abc import Iterable, Iterator
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np

from worldmodel_env.episodes.clips import split_into_clips
from worldmodel_env.episodes.episode import Episode
from worldmodel_env.episodes.formats.base import DataFormat, ReadOptions
from worldmodel_env.errors import require_dependency

DEFAULT_DELAY_MS = 100
DELAY_RESOLUTION_MS = 10


class GifFormat(DataFormat):
    """A GIF, as an episode without actions.

    GIF writers merge identical frames into a frame with a longer delay. The reader repeats such a
    frame, which restores a constant frame rate.
    """

    name = "GIF"
    suffixes = (".gif",)

    def read_episodes(self, path: Path, options: ReadOptions) -> Iterator[Episode]:
        """Yield the clips of the GIF at `path`, with frames repeated to give a constant frame rate."""
        with require_dependency("Reading GIFs", "pip install pillow"):
            from PIL import Image, ImageSequence

        with Image.open(path) as gif:
            delays_ms = [frame.info.get("duration") or DEFAULT_DELAY_MS for frame in ImageSequence.Iterator(gif)]
            repeat_counts = _count_repeats(np.array(delays_ms))
            fps = _estimate_fps(int(repeat_counts.sum()), sum(delays_ms))
            images = _repeat_frames(ImageSequence.Iterator(gif), repeat_counts)
            yield from split_into_clips(images, options.frame_size, fps)


def _repeat_frames(frames: Iterable[Any], repeat_counts: np.ndarray) -> Iterator[np.ndarray]:
    for frame, repeat_count in zip(frames, repeat_counts, strict=True):
        yield from repeat(np.asarray(frame.convert("RGB")), repeat_count)


def _count_repeats(delays_ms: np.ndarray) -> np.ndarray:
    """Return the number of frame periods in each delay."""
    # Delays are integer centiseconds, so a period appears as two adjacent values: 30 and 40 ms at 30 fps.
    is_single_period = delays_ms <= delays_ms.min() + DELAY_RESOLUTION_MS
    repeat_counts = np.where(is_single_period, 1, 0)
    # In ascending order, shorter delays refine the period before longer delays depend on it.
    for delay_ms in np.unique(delays_ms[~is_single_period]):
        period_ms = delays_ms[repeat_counts > 0].sum() / repeat_counts.sum()
        repeat_counts[delays_ms == delay_ms] = round(delay_ms / period_ms)
    return repeat_counts


def _estimate_fps(num_frames: int, duration_ms: float) -> float:
    """Return the frame rate, rounded to an integer if the quantization of the delays explains the difference."""
    fps = 1000 * num_frames / duration_ms
    integer_fps = max(1, round(fps))
    is_exact = duration_ms % (num_frames * DELAY_RESOLUTION_MS) == 0
    duration_error_ms = abs(1000 * num_frames / integer_fps - duration_ms)
    if not is_exact and duration_error_ms < DELAY_RESOLUTION_MS:
        return float(integer_fps)
    return fps
