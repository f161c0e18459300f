"""The buffer of recorded frames from which imagined episodes start."""

import torch
from torch import Tensor

from worldmodel_env.dynamics import Sizes
from worldmodel_env.errors import UserError
from worldmodel_env.model.buffers import VariableLengthBuffers
from worldmodel_env.model.trajectories import Trajectories

MAX_BUFFER_BYTES = 2_000_000
MAX_FIRST_FRAMES = 3000


class InitialStateBuffer(VariableLengthBuffers):
    """The first frames of many episodes, and as many complete episodes as fit, with one row per frame.

    Each row is preceded by the earlier frames of its episode, which burn in the dynamics' memory.
    """

    slots: Tensor
    """float16, shape (num_rows, slots, dim)."""
    actions: Tensor
    """The encoded action that was taken in each frame, float16, shape (num_rows, action_size)."""
    step_index: Tensor
    """Steps since the start of the episode, int32, shape (num_rows,)."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.register_buffer("slots", torch.zeros(0, sizes.slots, sizes.dim, dtype=torch.half))
        self.register_buffer("actions", torch.zeros(0, sizes.action, dtype=torch.half))
        self.register_buffer("step_index", torch.zeros(0, dtype=torch.int32))

    def fill(self, trajectories: Trajectories) -> None:
        """Replace the contents with a random subset of `trajectories`, of at most MAX_BUFFER_BYTES."""
        episode_indices = trajectories.get_episode_indices()
        num_episodes = int(episode_indices[-1]) + 1
        episode_ranks = torch.randperm(num_episodes).to(episode_indices.device)[episode_indices]
        # First frames have priority. The stable sort then adds the other frames episode by
        # episode and in time order, so that truncation never removes a row's history.
        has_priority = (trajectories.step_index == 0) & (episode_ranks < MAX_FIRST_FRAMES)
        row_ranks = torch.where(has_priority, -1, episode_ranks)
        candidate_rows = (trajectories.steps_remaining > 0).nonzero()[:, 0]
        ranked_rows = candidate_rows[row_ranks[candidate_rows].argsort(stable=True)]

        num_row_values = trajectories.slots[0].numel() + trajectories.actions.shape[1]
        row_bytes = num_row_values * torch.half.itemsize + torch.int32.itemsize
        rows = ranked_rows[: MAX_BUFFER_BYTES // row_bytes].sort().values
        self.slots = trajectories.slots[rows].half()
        self.actions = trajectories.actions[rows].half()
        self.step_index = trajectories.step_index[rows].int()

    def check_step_indices(self) -> None:
        """Raise UserError if the history of a row would lie outside the buffer."""
        row_indices = torch.arange(len(self.step_index), device=self.step_index.device)
        is_valid = (self.step_index >= 0) & (self.step_index <= row_indices)
        if not is_valid.all():
            raise UserError("initial_states.step_index must be from 0 to the index of its row")
