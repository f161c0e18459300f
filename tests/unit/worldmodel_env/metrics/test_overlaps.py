import numpy as np

from support.segmentation import create_overlaps
from worldmodel_env.metrics.overlaps import compute_pairwise_iou


def test_tables_count_label_pairs_per_frame():
    overlaps = create_overlaps("0012 0112", "0022 1022")
    assert overlaps.object_slot_counts[1].tolist() == [[0, 1, 0], [1, 0, 1], [0, 0, 1]]
    assert overlaps.next_frame_counts.tolist() == [[[1, 1, 0], [0, 0, 0], [0, 0, 2]]]


def test_truncation_keeps_one_more_frame_than_steps():
    overlaps = create_overlaps("0012 0012 0012 0012", "0012 0012 0012 0012").truncate(2)
    assert len(overlaps.object_slot_counts) == 3
    assert len(overlaps.next_frame_counts) == 2


def test_pairwise_iou_of_empty_masks_is_zero():
    counts = np.array([[3, 1, 0], [0, 0, 0]])
    np.testing.assert_allclose(compute_pairwise_iou(counts), [[3 / 4, 1 / 4, 0], [0, 0, 0]])
