"""Detects slots that merge several objects, without ground-truth masks."""

import cv2
import numpy as np

MIN_AREA_RATIO = 0.3
"""The second largest component of a split mask exceeds this fraction of the largest one's area."""
DILATION_SIZE = 5
"""Side of the dilation kernel, in pixels. It rejoins the parts of an object behind a thin occluder."""


def find_split_slots(labels: np.ndarray, num_slots: int) -> list[int]:
    """Return the indices of the slots whose mask has two large connected components in most frames.

    Args:
        labels: Segmentation, shape (frames, height, width). 0 is the background, and i + 1 is slot i.
        num_slots: Number of object slots.
    """
    slot_indices = []
    for slot_index in range(num_slots):
        split_fraction = np.mean([_is_split(mask) for mask in labels == slot_index + 1])
        if split_fraction > 0.5:
            slot_indices.append(slot_index)
    return slot_indices


def _is_split(mask: np.ndarray) -> bool:
    dilated_mask = cv2.dilate(mask.astype(np.uint8), np.ones((DILATION_SIZE, DILATION_SIZE), np.uint8))
    _, component_labels = cv2.connectedComponents(dilated_mask)
    # Component 0 is the area outside the mask.
    areas = np.sort(np.bincount(component_labels[mask])[1:])
    return len(areas) >= 2 and areas[-2] > MIN_AREA_RATIO * areas[-1]
