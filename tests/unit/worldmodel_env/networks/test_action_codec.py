import math

import numpy as np
import pytest
import torch
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

from worldmodel_env.networks import ActionCodec
from worldmodel_env.sb3 import own_actions, to_sb3_space
from worldmodel_env.spaces import ActionSpec

ACTION_SPACES = [
    spaces.Discrete(3, start=-1),
    spaces.MultiDiscrete([[2, 4], [3, 1]], start=[[5, 0], [-2, 7]]),
    spaces.MultiBinary(3),
    spaces.Box(np.array([[-0.1, 3]]), np.array([[0.1, 3]]), dtype=np.float64),
    spaces.Box(-2, 5, (), np.float32),
    spaces.Box(0, 9, (2,), np.int64),
]


def create_codec(space):
    return ActionCodec(ActionSpec.from_space(space))


@pytest.mark.parametrize("space", ACTION_SPACES, ids=str)
@given(seed=st.integers(0, 1000))
def test_actions_round_trip_and_conversions_stay_in_action_space(space, seed):
    codec = create_codec(space)
    space.seed(seed)
    actions = np.stack([space.sample() for _ in range(4)])
    np.testing.assert_allclose(codec.decode(codec(actions, (4,))), actions, atol=1e-5)

    unbounded_vectors = 3 * torch.randn(4, codec.spec.size, generator=torch.Generator().manual_seed(seed))
    sb3_space = to_sb3_space(codec.spec)
    sb3_space.seed(seed)
    sb3_actions = [sb3_space.sample() for _ in range(4)]
    converted_actions = [
        *codec.decode(unbounded_vectors).numpy(),
        *own_actions(codec.spec, np.stack(sb3_actions)),
        own_actions(codec.spec, sb3_actions[0]),
    ]
    for action in converted_actions:
        assert np.asarray(action) in space


def test_box_is_scaled_to_unit_range_with_gradients():
    actions = torch.tensor([[-2.0, 0.0, 6.0]], requires_grad=True)
    vectors = create_codec(spaces.Box(-2, 6, (3,)))(actions, (1,))
    assert vectors.tolist() == [[-1.0, -0.5, 1.0]]
    vectors[0, 1].backward()
    assert actions.grad.tolist() == [[0.0, 0.25, 0.0]]


def test_discrete_components_are_one_hot_and_padded():
    codec = create_codec(spaces.MultiDiscrete([2, 3], start=[5, -1]))
    assert codec([6, 1], ()).tolist() == [0, 1, 0, 0, 0, 1]


def test_argmax_ignores_padding():
    codec = create_codec(spaces.MultiDiscrete([2, 3]))
    logits = torch.tensor([1.0, 0.0, 9.0, 0.0, 0.0, 9.0])
    assert codec.argmax_one_hot(logits).tolist() == [1, 0, 0, 0, 0, 1]


def test_discrete_loss_is_cross_entropy_over_valid_choices():
    codec = create_codec(spaces.MultiDiscrete([2, 3]))
    loss = codec.compute_action_loss(torch.zeros(6), codec([1, 2], ()))
    assert loss.item() == pytest.approx(math.log(2) + math.log(3))


def test_box_loss_is_mean_squared_error_after_tanh():
    logits = torch.tensor([0.5, 0.0]).atanh()
    loss = create_codec(spaces.Box(-1, 1, (2,))).compute_action_loss(logits, torch.tensor([0.5, 1.0]))
    assert loss.item() == pytest.approx(0.5)
