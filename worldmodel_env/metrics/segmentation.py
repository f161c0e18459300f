"""Segmentation metrics of one contingency table."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import comb

from worldmodel_env.metrics.overlaps import compute_pairwise_iou


def compute_ari(counts: np.ndarray) -> float:
    """Return the adjusted Rand index (ARI).

    Args:
        counts: Pixel counts, shape (labels, slots). Omit the background row for the foreground ARI (FG-ARI).
    """
    rand_index = comb(counts, 2).sum()
    num_row_pairs = comb(counts.sum(1), 2).sum()
    num_column_pairs = comb(counts.sum(0), 2).sum()
    num_pairs = comb(counts.sum(), 2)
    expected_index = num_row_pairs * num_column_pairs / max(num_pairs, 1)
    max_index = (num_row_pairs + num_column_pairs) / 2
    if rand_index == max_index:
        return 1.0
    return float((rand_index - expected_index) / (max_index - expected_index))


def compute_mbo(counts: np.ndarray) -> float:
    """Return the mean best overlap (mBO): the mean over visible objects of their highest IoU with any slot.

    Args:
        counts: Pixel counts, shape (1 + objects, slots). Row 0 is the background. An object must be visible.
    """
    is_visible = counts[1:].any(1)
    object_ious = compute_pairwise_iou(counts)[1:]
    return float(object_ious[is_visible].max(1).mean())


def compute_assigned_iou(counts: np.ndarray) -> np.ndarray:
    """Return each object's IoU under the Hungarian matching of rows to slots.

    Args:
        counts: Pixel counts, shape (1 + objects, slots). Row 0 is the background, which also takes a slot.

    Returns:
        Shape (objects,). An object without a slot has an IoU of 0.
    """
    pairwise_ious = compute_pairwise_iou(counts)
    row_indices, slot_indices = linear_sum_assignment(pairwise_ious, maximize=True)
    ious = np.zeros(len(counts))
    ious[row_indices] = pairwise_ious[row_indices, slot_indices]
    return ious[1:]
