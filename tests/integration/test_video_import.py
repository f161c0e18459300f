"""Import of videos and GIFs from FFmpeg, imageio and the project's own writer."""

import subprocess

import imageio.v3 as imageio
import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image, ImageSequence

from support.clips import create_clip, create_gray_ramp, import_episodes
from worldmodel.pipelines.video import write_video
from worldmodel_env.errors import UserError


def encode_video(path, arguments):
    """Write a test pattern of 50 frames, with additional FFmpeg `arguments`."""
    command = f"-v error -f lavfi -i testsrc=size=64x64:rate=25:duration=2 {arguments}"
    subprocess.run([imageio_ffmpeg.get_ffmpeg_exe(), *command.split(), path], check=True)


def truncate_file(path, kept_fraction):
    contents = path.read_bytes()
    path.write_bytes(contents[: int(len(contents) * kept_fraction)])


@pytest.mark.parametrize(("name", "writer_options"), [("é clip.mp4", {"fps": 20}), ("clip.GIF", {"duration": 50})])
def test_video_keeps_order_colors_and_pauses(tmp_path, name, writer_options):
    frames = create_clip(size=224)[[0, 1, 2, 2, 2, 5, 6, 9]]
    imageio.imwrite(tmp_path / name, frames, **writer_options)
    (episode,) = import_episodes(tmp_path / name)
    frame_errors = np.abs(episode.frames - frames[:, ::2, ::2].astype(int)).mean(axis=(1, 2, 3))
    assert frame_errors.max() < 4
    assert episode.source.fps == 20
    assert episode.actions is None


@pytest.mark.parametrize("suffix", ["mkv", "webm", "mp4", "avi", "wmv"])
def test_video_with_longer_audio_is_imported(tmp_path, suffix):
    path = tmp_path / f"clip.{suffix}"
    encode_video(path, "-f lavfi -i sine=duration=6")
    assert len(import_episodes(path)[0].frames) == 50


def test_video_with_variable_frame_rate_is_imported(tmp_path):
    path = tmp_path / "clip.mkv"
    encode_video(path, r"-vf setpts=PTS+gte(N\,25)*3/TB -fps_mode vfr")
    assert len(import_episodes(path)[0].frames) == 50


@pytest.mark.parametrize(
    ("name", "arguments"), [("a.webm", ""), ("a.mp4", "-movflags faststart"), ("a.avi", ""), ("a.wmv", "")]
)
def test_truncated_video_is_rejected(tmp_path, name, arguments):
    path = tmp_path / name
    encode_video(path, f"-g 1 {arguments}")
    truncate_file(path, 2 / 3)
    with pytest.raises(UserError, match="it ends after"):
        import_episodes(path)


def test_truncation_error_reports_expected_frame_count(tmp_path):
    path = tmp_path / "truncated.mkv"
    frames = np.random.default_rng(0).integers(0, 255, (60, 64, 64, 3), np.uint8)
    imageio.imwrite(path, frames, plugin="FFMPEG")
    truncate_file(path, 1 / 2)
    with pytest.raises(UserError, match="of about 60 frames"):
        import_episodes(path)


@pytest.mark.parametrize("fps", [12.5, 15, 24, 30, 40, 60])
def test_gif_keeps_frame_rate_and_pauses(tmp_path, fps):
    path = tmp_path / "clip.gif"
    frame_indices = [*range(30), *[30] * 21, *range(31, 40)]
    frames = create_gray_ramp(40)[frame_indices]
    write_video(path, frames, fps)
    with Image.open(path) as gif:
        duration_ms = sum(frame.info["duration"] for frame in ImageSequence.Iterator(gif))
    assert duration_ms == round(1000 * len(frames) / fps)
    (episode,) = import_episodes(path)
    assert episode.source.fps == fps
    np.testing.assert_array_equal(episode.frames[:, 0, 0], frames[:, 0, 0])
