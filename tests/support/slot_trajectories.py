"""Synthetic slot trajectories."""

import torch

from worldmodel_env.model import Trajectories


def create_indexed_trajectories(episode_lengths):
    """Return episodes with these numbers of steps. Each row has one slot of dimension 1, which holds its index."""
    step_index = torch.cat([torch.arange(length + 1) for length in episode_lengths])
    steps_remaining = torch.cat([torch.arange(length, -1, -1) for length in episode_lengths])
    num_rows = len(step_index)
    return Trajectories(
        slots=torch.arange(num_rows, dtype=torch.float32).view(-1, 1, 1),
        actions=torch.zeros(num_rows, 1),
        step_index=step_index,
        steps_remaining=steps_remaining,
        has_valid_frame=torch.ones(num_rows, dtype=torch.bool),
        rewards=torch.zeros(num_rows),
        terminated=torch.zeros(num_rows),
        success=torch.zeros(num_rows),
    )
