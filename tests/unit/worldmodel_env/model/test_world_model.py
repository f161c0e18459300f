import copy
from dataclasses import replace

import pytest
import torch

from support.model_files import load_variant
from worldmodel_env.errors import UserError
from worldmodel_env.model import Transition


def create_states(model, batch_size):
    return model.burn_in_state(model.initial_states, torch.arange(batch_size))


def test_movable_prefers_intermittently_moving_object(model):
    model = copy.deepcopy(model)
    time = torch.arange(40.0)
    model.encoder.is_rigid[:] = True
    model.initial_states.slots = torch.zeros(40, 7, 8)
    model.initial_states.step_index = time.int()
    model.initial_states.slots[:, 1, 0] = 2 * time.sin()
    assert model.movable == [1]
    model.initial_states.slots[:, 3, 0] = (time - 10).clamp(0, 3)
    assert model.movable == [3]
    model.encoder.is_rigid[:] = False
    assert model.movable == [0, 1, 2, 3, 4]


def test_noise_index_determines_stochastic_step():
    model = load_variant("compas-contacts")
    state = create_states(model, 1).repeat_interleave(3)
    action = torch.zeros(3, 2)
    slots = model.step(state, action, noise_index=torch.tensor([5, 5, 6])).state.slots
    torch.testing.assert_close(slots[0], slots[1])
    assert not torch.allclose(slots[0], slots[2])
    assert not torch.allclose(slots[0], model.step(state, action).state.slots[0])


def test_heads_without_labels_give_constant_outputs():
    model = load_variant("slotpi-mlp")
    transition = model.step(create_states(model, 3), torch.zeros(3, 1))
    assert torch.equal(transition.reward, model.reward_mean.expand(3))
    assert not transition.terminated.any()
    assert not transition.success.any()


def test_inferred_state_reproduces_observation():
    model = load_variant("compas-motion")
    observation = create_states(model, 4).observation
    torch.testing.assert_close(model.infer_state_from_observation(observation).observation, observation)


@pytest.mark.parametrize(("can_terminate", "expected"), [(False, [1, -1, -3, -5]), (True, [1, 0, 0, -1])])
def test_penalty_takes_per_row_weights_and_is_clipped_in_terminating_env(can_terminate, expected):
    model = load_variant("graph")
    model.card = replace(model.card, can_terminate=can_terminate)
    model.reward_scale.fill_(2.0)
    zeros = torch.zeros(4)
    reward = torch.tensor([1.0, 1.0, 1.0, -1.0])
    transition = Transition(create_states(model, 4), reward, zeros, zeros, doubt=zeros + 2)
    assert model.penalize_reward(transition, torch.tensor([0.0, 1.0, 2.0, 2.0])).tolist() == expected


def test_get_cost_reads_latest_observation_of_history():
    model = load_variant("compas-contacts")
    histories = create_states(model, 12).observation.unflatten(0, (2, 3, 2))
    plans = torch.ones(2, 3, 4, 2)
    expected = model.get_cost({"observation": histories[:, :, -1]}, plans)
    assert torch.equal(model.get_cost({"observation": histories}, plans), expected)
    with pytest.raises(UserError, match=r"actions must have shape.*\(2, 3, 4, 3\)"):
        model.get_cost({"observation": histories}, torch.ones(2, 3, 4, 3))
