"""Synthetic frames for tests of perception."""

import torch


def create_bar_frames(bar_columns):
    """Return one 32 x 32 frame per column, with a black bar of width 1 on white, above a gray floor."""
    frames = torch.full((len(bar_columns), 32, 32, 3), 255, dtype=torch.uint8)
    frames[:, 28:] = 128
    frames[torch.arange(len(bar_columns)), 8:20, bar_columns] = 0
    return frames
