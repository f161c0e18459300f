import numpy as np

from worldmodel_env.metrics.merged_objects import find_split_slots


def test_slot_with_two_distant_components_is_split():
    labels = np.zeros((3, 64, 64), np.uint8)
    # Slot 1 covers two separate objects.
    labels[:, 5:15, 5:15] = 2
    labels[:, 40:50, 40:50] = 2
    # Slot 0 covers one object behind a thin occluder, and one stray pixel.
    labels[:, 20:30, 5:15] = 1
    labels[:, 20:30, 17:27] = 1
    labels[:, 60, 60] = 1
    assert find_split_slots(labels, num_slots=3) == [1]


def test_split_in_a_minority_of_frames_is_ignored():
    labels = np.zeros((3, 64, 64), np.uint8)
    labels[:, 5:15, 5:15] = 1
    labels[0, 40:50, 40:50] = 1
    assert find_split_slots(labels, num_slots=1) == []
