"""Reads video files through OpenCV's FFmpeg backend."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from worldmodel_env.episodes.clips import split_into_clips
from worldmodel_env.episodes.episode import DEFAULT_FPS, Episode
from worldmodel_env.episodes.formats.base import DataFormat, ReadOptions
from worldmodel_env.episodes.video_containers import has_zeroed_tail, is_truncated
from worldmodel_env.errors import UserError

MAX_SKIPPED_PACKETS = 1000
REMEDY = "Copy it again, or re-encode it as H.264."


class VideoFormat(DataFormat):
    """A video file, as an episode without actions."""

    name = "video"
    suffixes = (".mp4", ".mov", ".avi", ".mkv", ".webm", ".m4v", ".mpg", ".mpeg", ".wmv")

    def read_episodes(self, path: Path, options: ReadOptions) -> Iterator[Episode]:
        """Yield the clips of the video at `path`. The frame rate is DEFAULT_FPS if the file declares none."""
        capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
        try:
            if not capture.isOpened():
                raise UserError(f"it is corrupt, or is not a video. {REMEDY}")
            declared_fps = capture.get(cv2.CAP_PROP_FPS)
            fps = declared_fps if declared_fps > 0 else DEFAULT_FPS
            yield from split_into_clips(_decode_frames(capture, path), options.frame_size, fps)
        finally:
            capture.release()


def _decode_frames(capture: cv2.VideoCapture, path: Path) -> Iterator[np.ndarray]:
    num_frames = 0
    while capture.grab():
        num_frames += 1
        _, bgr_frame = capture.retrieve()
        yield bgr_frame[..., ::-1]
    # The decoder stops without an error at corrupt data. The frame count alone is no evidence of that: it is
    # estimated from the container's duration, so it is too high with longer audio or a variable frame rate.
    estimated_frames = capture.get(cv2.CAP_PROP_FRAME_COUNT)
    has_stopped_early = num_frames < estimated_frames and (has_zeroed_tail(path) or _can_resume(capture))
    if has_stopped_early or is_truncated(path):
        raise UserError(f"it ends after {num_frames} of about {estimated_frames:.0f} frames. {REMEDY}")


def _can_resume(capture: cv2.VideoCapture) -> bool:
    """Return whether a frame follows a failed read, which then was not the end of the stream."""
    return any(capture.grab() for _ in range(MAX_SKIPPED_PACKETS))
