import pytest
import torch

from worldmodel_env.dynamics import Sizes
from worldmodel_env.dynamics.flat import FlatSettings
from worldmodel_env.errors import UserError

SIZES = Sizes(slots=1, dim=1, action=1)


def test_memory_starts_padded_and_drops_oldest_step():
    dynamics = FlatSettings(window=3).build(SIZES)
    memory = dynamics.blank(torch.full((1, 1, 1), 5.0))
    past_slots, past_actions = dynamics.update_memory(torch.full((1, 1, 1), 6.0), torch.ones(1, 1), memory)
    assert past_slots.flatten().tolist() == [5, 6]
    assert past_actions.flatten().tolist() == [0, 1]


def test_window_must_include_past_frame():
    with pytest.raises(UserError, match=r"window must be 2 or more.*got 1"):
        FlatSettings(window=1).build(SIZES)
