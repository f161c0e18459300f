"""Prioritized sampling of transitions by their most recent prediction error."""

import torch
from torch import Tensor

from worldmodel_env.model import sample_rows

CANDIDATES_PER_SAMPLE = 16
"""Prioritized rows are selected from a uniform candidate set, so the cost does not grow with the dataset."""
MIN_PRIORITY = 1e-6


class PrioritizedSampler:
    """Oversamples rare transitions that are hard to predict, such as the few steps of a grasp.

    There is no importance-sampling correction. It suits only deterministic envs: in a stochastic env, the model
    would overestimate the probability of an oversampled outcome.

    Args:
        rows: The row indices to sample from, int64, shape (num_rows,).
        prioritized_fraction: The fraction of each batch that is sampled by priority. The rest is uniform.
    """

    def __init__(self, rows: Tensor, prioritized_fraction: float) -> None:
        self.rows = rows
        self.prioritized_fraction = prioritized_fraction
        self.priorities = torch.zeros(int(rows.max()) + 1, device=rows.device)

    def sample_batch(self, batch_size: int) -> Tensor:
        """Return row indices in random order, shape (batch_size,)."""
        num_prioritized = int(self.prioritized_fraction * batch_size)
        if num_prioritized == 0:
            return sample_rows(self.rows, batch_size)
        candidate_rows = sample_rows(self.rows, CANDIDATES_PER_SAMPLE * num_prioritized)
        weights = self.priorities[candidate_rows].cpu() + MIN_PRIORITY
        prioritized_rows = candidate_rows[torch.multinomial(weights, num_prioritized)]
        uniform_rows = sample_rows(self.rows, batch_size - num_prioritized)
        return torch.cat([prioritized_rows, uniform_rows])[torch.randperm(batch_size)]

    def update_priorities(self, rows: Tensor, priorities: Tensor) -> None:
        """Replace the priorities of `rows` with the non-negative `priorities`. Both have shape (batch,)."""
        self.priorities[rows] = priorities.detach()
