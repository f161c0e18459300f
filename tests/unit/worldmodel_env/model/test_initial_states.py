import torch

from support.slot_trajectories import create_indexed_trajectories
from worldmodel_env.dynamics import Sizes
from worldmodel_env.model import initial_states
from worldmodel_env.model.initial_states import InitialStateBuffer

SIZES = Sizes(slots=1, dim=1, action=1)
ROW_BYTES = 8


def test_full_buffer_keeps_all_first_frames_and_history_of_each_row(monkeypatch):
    monkeypatch.setattr(initial_states, "MAX_BUFFER_BYTES", 20 * ROW_BYTES)
    buffer = InitialStateBuffer(SIZES)
    buffer.fill(create_indexed_trajectories([5] * 10))
    source_rows = buffer.slots.flatten().long()
    step_index = buffer.step_index.long()
    assert len(source_rows) == 20
    assert (step_index == 0).sum() == 10
    assert torch.equal(source_rows[torch.arange(20) - step_index], source_rows - step_index)


def test_load_state_dict_resizes_buffer():
    filled_buffer = InitialStateBuffer(SIZES)
    filled_buffer.fill(create_indexed_trajectories([2, 3]))
    buffer = InitialStateBuffer(SIZES)
    buffer.load_state_dict(filled_buffer.state_dict())
    assert buffer.slots.flatten().tolist() == [0, 1, 3, 4, 5]
