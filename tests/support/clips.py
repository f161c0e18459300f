"""Synthetic clips for the tests of data formats."""

from pathlib import Path

import numpy as np

import worldmodel
from worldmodel_env import Episodes


def create_clip(num_frames=12, size=112):
    """Return frames of a red square that moves right along the top of a blue background."""
    frames = np.zeros((num_frames, size, size, 3), np.uint8)
    frames[..., 2] = 200
    side = size // 4
    for index, frame in enumerate(frames):
        left = index * size // 16
        frame[:side, left : left + side] = (250, 0, 0)
    return frames


def create_gray_ramp(num_frames):
    """Return uniform 16 x 16 frames whose brightness is 4 times their index."""
    return np.stack([np.full((16, 16, 3), 4 * index, np.uint8) for index in range(num_frames)])


def import_episodes(path, output_directory=None, **options):
    """Import `path`, by default into its sibling "imported", and open the result."""
    output_directory = output_directory or Path(path).parent / "imported"
    worldmodel.import_(path, output_directory, **options)
    return Episodes(output_directory)
