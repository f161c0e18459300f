import numpy as np
import pytest

from worldmodel_env.metrics.segmentation import compute_assigned_iou, compute_mbo

MERGED_COUNTS = np.array([[10, 0], [0, 3], [0, 1]])
"""Slot 0 is the background, and slot 1 covers both objects."""


def test_assigned_iou_gives_a_merged_slot_to_one_object():
    assert compute_assigned_iou(MERGED_COUNTS).tolist() == [3 / 4, 0]


def test_mbo_lets_objects_share_a_slot():
    assert compute_mbo(MERGED_COUNTS) == pytest.approx((3 / 4 + 1 / 4) / 2)


def test_mbo_ignores_invisible_objects():
    assert compute_mbo(np.array([[10, 0], [0, 3], [0, 0]])) == 1
