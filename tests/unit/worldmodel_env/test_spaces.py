import pickle

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

from worldmodel_env.errors import UserError
from worldmodel_env.spaces import ActionSpec, SlotSpace


def test_slot_space_compares_fingerprints():
    space = SlotSpace(2.0, (3, 4), "first")
    assert space == pickle.loads(pickle.dumps(space))
    assert space == spaces.Box(-2, 2, (3, 4))
    assert space != SlotSpace(2.0, (3, 4), "second")


@pytest.mark.parametrize(
    ("space", "expected_size"),
    [
        (spaces.Discrete(3, start=-1), 3),
        (spaces.MultiDiscrete([[2, 4], [3, 1]], start=[[5, 0], [-2, 7]]), 16),
        (spaces.MultiBinary(3), 6),
        (spaces.MultiBinary((2, 2)), 8),
        (spaces.Box(-2, 5, (), np.float32), 1),
        (spaces.Box(0, 9, (2,), np.int64), 2),
    ],
    ids=str,
)
def test_action_space_round_trips(space, expected_size):
    spec = ActionSpec.from_space(space)
    assert spec.to_space() == space
    assert spec.size == expected_size


@given(low=st.floats(-1e6, 1e6), width=st.floats(1, 1e6))
def test_float32_bounds_lie_inside_float64_space(low, width):
    spec = ActionSpec.from_space(spaces.Box(low, low + width, (1,), np.float64))
    assert spec.low[0] >= low
    assert spec.high[0] <= low + width


@pytest.mark.parametrize(
    "space", [spaces.Box(0, np.inf, (2,)), spaces.Tuple([spaces.Discrete(2)]), spaces.Discrete(10**6)], ids=str
)
def test_unsupported_action_space_is_rejected(space):
    with pytest.raises(UserError, match="Wrap the env"):
        ActionSpec.from_space(space)


def test_merge_takes_union_of_bounds_of_same_kind():
    first_spec = ActionSpec.from_bounds([-2, 0], [0, 1], "Box")
    second_spec = ActionSpec.from_bounds([-1, -3], [4, 0], "Box")
    assert ActionSpec.merge([first_spec, second_spec]) == ActionSpec.from_bounds([-2, -3], [4, 1], "Box")
    assert ActionSpec.merge([first_spec, ActionSpec.from_bounds([0, 0], [1, 1], "MultiBinary")]) is None


@pytest.mark.parametrize(("kind", "expected"), [("Box", [[0, 1.75], [3, 2]]), ("IntegerBox", [[0, 2], [3, 2]])])
def test_validate_clips_box_actions(kind, expected):
    spec = ActionSpec.from_bounds([0, 0], [3, 3], kind)
    assert spec.validate([[-1, 1.75], [9, 2]], (2,)).tolist() == expected


@pytest.mark.parametrize(
    ("action", "message"),
    [([1], r"shape \(1,\)"), ("1", "dtype"), (np.nan, "NaN"), (0, "0 is not a choice"), (1.5, "1.5 is not a choice")],
)
def test_validate_rejects_invalid_discrete_action(action, message):
    with pytest.raises(UserError, match=message):
        ActionSpec.from_space(spaces.Discrete(2, start=1)).validate(action)
