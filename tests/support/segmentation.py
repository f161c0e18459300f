"""Builds contingency tables from labels written as digits."""

import numpy as np

from worldmodel_env.metrics.overlaps import Overlaps


def parse_labels(text):
    """Return labels of shape (frames, 1, width). Each word is a frame, and each digit the label of a pixel."""
    frames = [[int(digit) for digit in word] for word in text.split()]
    return np.array(frames)[:, None]


def create_overlaps(target_text, predicted_text):
    """Return the contingency tables of an episode with two objects and three slots."""
    return Overlaps.from_labels(parse_labels(target_text), parse_labels(predicted_text), num_objects=2, num_slots=3)
