import torch

from worldmodel_env.metrics.prediction import compute_slot_mse, select_start_rows
from worldmodel_env.model import Trajectories


def create_trajectory(num_frames, invalid_frames=()):
    step_indices = torch.arange(num_frames)
    valid_mask = torch.ones(num_frames, dtype=torch.bool)
    valid_mask[list(invalid_frames)] = False
    zeros = torch.zeros(num_frames)
    return Trajectories(
        slots=torch.zeros(num_frames, 1, 2),
        actions=torch.zeros(num_frames, 1),
        step_index=step_indices,
        steps_remaining=step_indices.flip(0),
        has_valid_frame=valid_mask,
        rewards=zeros,
        terminated=zeros,
        success=zeros,
    )


def test_slot_mse_sums_over_dimensions_and_averages_over_slots():
    prediction = torch.tensor([[3.0, 4.0], [1.0, 0.0]])
    assert compute_slot_mse(prediction, torch.zeros(2, 2)) == (25 + 1) / 2


def test_rollouts_stay_inside_their_episode():
    trajectories = Trajectories.concatenate([create_trajectory(23), create_trajectory(24)])
    assert select_start_rows(trajectories, horizon=10).tolist() == [3, 23 + 3, 23 + 13]


def test_rollouts_start_and_end_at_valid_frames():
    trajectories = create_trajectory(30, invalid_frames=[3, 18])
    assert select_start_rows(trajectories, horizon=5).tolist() == [23]
