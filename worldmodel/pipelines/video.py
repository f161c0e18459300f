"""Composes and writes videos."""

from pathlib import Path

import cv2
import numpy as np

from worldmodel_env.errors import UserError, require_dependency
from worldmodel_env.files import check_path_available, create_atomically

with require_dependency("Writing a video", "pip install imageio imageio-ffmpeg"):
    import imageio.v3 as imageio

PANEL_SIZE = 224
"""Width and height of each clip in a composed video, in pixels."""
CAPTION_HEIGHT = 32


def validate_video_path(path: Path) -> Path:
    """Return `path`, after checking that it names a new, writable .mp4 or .gif file."""
    if path.suffix.lower() not in (".mp4", ".gif") or path.is_dir():
        raise UserError(f"A video cannot be written to {path}. Name a file that ends in .mp4 or .gif.")
    check_path_available(path)
    return path


def compose_panels(panels: dict[str, np.ndarray]) -> np.ndarray:
    """Resize clips, add a caption above each, and concatenate them horizontally.

    Args:
        panels: Clips of equal length by caption, each uint8 of shape (time, height, width, 3).

    Returns:
        uint8 frames of shape (time, CAPTION_HEIGHT + PANEL_SIZE, len(panels) * PANEL_SIZE, 3).
    """
    return np.concatenate([_render_panel(caption, clip) for caption, clip in panels.items()], axis=2)


def write_video(path: Path, frames: np.ndarray, fps: float) -> None:
    """Write a video atomically.

    Args:
        path: The output file. Its suffix selects the format.
        frames: uint8 RGB of shape (time, height, width, 3).
        fps: Frames per second.
    """
    with create_atomically(path) as temporary_path:
        if path.suffix.lower() == ".gif":
            imageio.imwrite(temporary_path, frames, duration=_compute_gif_delays(len(frames), fps), loop=0)
        else:
            imageio.imwrite(temporary_path, frames, fps=fps)


def _render_panel(caption: str, clip: np.ndarray) -> np.ndarray:
    banner = np.zeros((CAPTION_HEIGHT, PANEL_SIZE, 3), np.uint8)
    cv2.putText(
        banner,
        caption,
        org=(8, 22),
        fontFace=cv2.FONT_HERSHEY_SIMPLEX,
        fontScale=0.55,
        color=(255, 255, 255),
        thickness=1,
        lineType=cv2.LINE_AA,
    )
    resized_frames = (cv2.resize(frame, (PANEL_SIZE, PANEL_SIZE), interpolation=cv2.INTER_NEAREST) for frame in clip)
    return np.stack([np.vstack([banner, frame]) for frame in resized_frames])


def _compute_gif_delays(num_frames: int, fps: float) -> list[int]:
    """Return milliseconds per frame. GIF stores integer centiseconds, so timestamps are rounded instead of delays."""
    centiseconds_per_frame = max(100 / fps, 1)
    timestamps = np.round(np.arange(num_frames + 1) * centiseconds_per_frame).astype(int)
    return (10 * np.diff(timestamps)).tolist()
