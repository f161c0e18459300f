import torch

from support.slot_trajectories import create_indexed_trajectories
from worldmodel_env.model import Trajectories


def test_windows_are_padded_at_end_of_episode():
    trajectories = create_indexed_trajectories([2, 3])
    first_rows = torch.tensor([1, 3])
    rows, valid_mask = trajectories.get_windows(first_rows, 3)
    assert rows.T.tolist() == [[1, 1, 1], [3, 4, 5]]
    assert valid_mask.T.tolist() == [[1, 0, 0], [1, 1, 1]]
    assert trajectories.get_clip_rows(first_rows, 3).tolist() == [[1, 2, 2, 2], [3, 4, 5, 6]]


def test_transition_rows_exclude_last_and_invalid_frames():
    trajectories = create_indexed_trajectories([2, 3])
    trajectories.has_valid_frame[4] = False
    assert trajectories.get_transition_rows().tolist() == [0, 1, 3, 5]


def test_concatenation_continues_episode_indices():
    tables = [create_indexed_trajectories([1]), create_indexed_trajectories([2, 1])]
    assert Trajectories.concatenate(tables).get_episode_indices().tolist() == [0, 0, 1, 1, 1, 2, 2]
