"""Encoded episodes, concatenated along the time axis."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import torch
from torch import Tensor


@dataclass(frozen=True, eq=False)
class Trajectories:
    """A table of slot trajectories, with one row per frame.

    A row's action, reward and flags belong to the step that starts at its frame. They are zero in
    the last row of an episode.
    """

    slots: Tensor
    """Normalized, shape (num_rows, slots, dim)."""
    actions: Tensor
    """Encoded, shape (num_rows, action_size)."""
    step_index: Tensor
    """Steps since the start of the episode, shape (num_rows,)."""
    steps_remaining: Tensor
    """Steps until the end of the episode, shape (num_rows,)."""
    has_valid_frame: Tensor
    """Whether the frame is valid, shape (num_rows,). It is False where the env could not render."""
    rewards: Tensor
    """In the env's units, shape (num_rows,)."""
    terminated: Tensor
    """Whether the step terminates the episode, shape (num_rows,)."""
    success: Tensor
    """Whether the task is solved after the step, shape (num_rows,)."""

    def __len__(self) -> int:
        return len(self.step_index)

    def __getitem__(self, rows: Tensor) -> Trajectories:
        return Trajectories(**{name: column[rows] for name, column in self.get_columns().items()})

    def get_columns(self) -> dict[str, Tensor]:
        """Return the tensors by field name."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def to(self, device: torch.device) -> Trajectories:
        """Return the table with every tensor on `device`."""
        return Trajectories(**{name: column.to(device) for name, column in self.get_columns().items()})

    @staticmethod
    def concatenate(tables: Sequence[Trajectories]) -> Trajectories:
        """Concatenate the rows of one or more `tables`."""
        columns = {}
        for field in fields(Trajectories):
            columns[field.name] = torch.cat([getattr(table, field.name) for table in tables])
        return Trajectories(**columns)

    def get_episode_indices(self) -> Tensor:
        """Return the index of each row's episode, shape (num_rows,)."""
        return (self.step_index == 0).cumsum(0) - 1

    def get_transition_rows(self) -> Tensor:
        """Return the indices of the rows that have a valid frame and a next step."""
        return ((self.steps_remaining > 0) & self.has_valid_frame).nonzero()[:, 0]

    def get_windows(self, first_rows: Tensor, num_steps: int) -> tuple[Tensor, Tensor]:
        """Return windows of consecutive steps, padded with the last step of their episode.

        Args:
            first_rows: The row of each window's first step, shape (batch,).
            num_steps: The window length.

        Returns:
            The row indices, and a float mask that is 0.0 for padding. Both have shape (num_steps, batch).
        """
        offsets = torch.arange(num_steps, device=first_rows.device)[:, None]
        steps_remaining = self.steps_remaining[first_rows]
        rows = first_rows + torch.minimum(offsets, steps_remaining - 1)
        valid_mask = (offsets < steps_remaining).float()
        return rows, valid_mask

    def get_clip_rows(self, first_rows: Tensor, num_steps: int) -> Tensor:
        """Return the rows of the frames before and after the steps of `get_windows`, shape (batch, num_steps + 1)."""
        step_rows, _ = self.get_windows(first_rows, num_steps)
        return torch.cat([first_rows[:, None], step_rows.T + 1], 1)


def sample_rows(rows: Tensor, num_samples: int) -> Tensor:
    """Sample `num_samples` entries of `rows` uniformly with replacement, using torch's global CPU generator."""
    return rows[torch.randint(len(rows), (num_samples,))]
