import pytest

from support.segmentation import create_overlaps
from worldmodel_env.metrics.idf1 import compute_episodic_idf1, compute_trajectory_idf1


def test_object_without_overlap_between_frames_keeps_its_identity():
    assert compute_trajectory_idf1(create_overlaps("0001002 0100002", "0001002 0100002")) == 1


def test_slot_that_disappears_is_one_false_negative():
    assert compute_trajectory_idf1(create_overlaps("0012 0012", "0012 0011")) == pytest.approx(4 / (4 + 1))


def test_slot_that_outlasts_its_object_is_one_false_positive():
    episode = create_overlaps("0012 0010", "0012 0012")
    assert compute_episodic_idf1([episode, episode]) == pytest.approx(6 / (6 + 1))


def test_single_frame_has_no_identity_errors():
    assert compute_trajectory_idf1(create_overlaps("0012", "0021")) == 1
