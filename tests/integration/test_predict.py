"""The predict command."""

import imageio.v3 as imageio
import numpy as np
import pytest

import worldmodel
from worldmodel_env.errors import UserError

NUM_CONTEXT_FRAMES = 4
NUM_STEPS = 5
CAPTION_HEIGHT = 32
PANEL_WIDTH = 224
COMPRESSION_MARGIN = 8
"""Columns of the imagined panel into which video compression may spread the real panel."""


def predict_from_frames(path, episode, frames):
    """Save a clip at `path`, and return the output frames that follow the context, without captions."""
    np.savez(path, frames=frames, actions=episode.actions, proprio=episode.proprio)
    result = worldmodel.predict("causalworld-push", path, path.with_suffix(".mp4"), NUM_CONTEXT_FRAMES, NUM_STEPS)
    return imageio.imread(result["video"])[NUM_CONTEXT_FRAMES:, CAPTION_HEIGHT:].astype(float)


def test_predict_continues_clip_without_reading_future_frames(push_episodes, tmp_path):
    episode = push_episodes[0]
    masked_frames = episode.frames.copy()
    masked_frames[NUM_CONTEXT_FRAMES:] = 0
    output = predict_from_frames(tmp_path / "original.npz", episode, episode.frames)
    masked_output = predict_from_frames(tmp_path / "masked.npz", episode, masked_frames)

    difference = np.abs(output - masked_output)
    assert len(difference) == NUM_STEPS
    assert difference[:, :, PANEL_WIDTH + COMPRESSION_MARGIN :].mean() < 3
    assert difference[:, :, :PANEL_WIDTH].mean() > 30
    imagined_panel = output[:, :, PANEL_WIDTH:]
    assert np.abs(imagined_panel[0] - imagined_panel[-1]).max() > 100

    with pytest.raises(FileExistsError):
        worldmodel.predict("causalworld-push", tmp_path / "original.npz", tmp_path / "original.mp4")
    with pytest.raises(UserError, match="needs actions"):
        worldmodel.predict("causalworld-push", tmp_path / "original.mp4", tmp_path / "other.mp4", context=2)
