"""Rewards, settings and weight updates of a batch of imagined envs."""

import copy

import gymnasium
import numpy as np
import pytest
import torch

from planners import MPC, Unchanged
from support.rollouts import IMAGINED_PUSH, run_three_steps, sample_actions
from worldmodel_env.dynamics import NAMED_DYNAMICS
from worldmodel_env.worlds import PRETRAINED_WORLDS


@pytest.mark.parametrize("world", PRETRAINED_WORLDS.values(), ids=list(PRETRAINED_WORLDS))
def test_default_reward_is_task_reward_within_recorded_range(world):
    envs = gymnasium.make_vec(world.imagined_id, 64)
    low, high = envs.unwrapped.model.card.reward_range
    envs.reset(seed=0)
    envs.action_space.seed(0)
    for _ in range(30):
        _, rewards, _, _, info = envs.step(envs.action_space.sample())
        np.testing.assert_array_equal(rewards, info["task_reward"])
        np.testing.assert_array_equal(rewards, rewards.clip(low, high))


def scale_weights_through_data(model):
    for parameter in model.dynamics.parameters():
        parameter.data.mul_(0.9)


def step_fused_optimizer(model):
    parameters = list(model.dynamics.parameters())
    for parameter in parameters:
        parameter.grad = torch.ones_like(parameter)
    torch.optim.Adam(parameters, lr=0.01, fused=True).step()


def replace_dynamics(model):
    model.dynamics = NAMED_DYNAMICS["copy"].build(model.card.sizes)


def replace_activation(model):
    model.outcome.layers[1] = torch.nn.Sigmoid()


def register_hook(model):
    model.outcome.layers.register_forward_hook(lambda module, inputs, output: output * 0.5)


UPDATES = [scale_weights_through_data, step_fused_optimizer, replace_dynamics, replace_activation, register_hook]


@pytest.mark.parametrize("update", UPDATES)
def test_new_and_running_envs_use_updated_model(model, update):
    model = copy.deepcopy(model)
    running_env = gymnasium.make("Imagined-v0", model=model)
    before = run_three_steps(running_env)
    update(model)
    expected = run_three_steps(gymnasium.make("Imagined-v0", model=copy.deepcopy(model)))
    assert not np.allclose(before, expected, atol=1e-3)
    np.testing.assert_allclose(run_three_steps(gymnasium.make("Imagined-v0", model=model)), expected, atol=1e-4)
    np.testing.assert_allclose(run_three_steps(running_env), expected, atol=1e-4)


def test_partial_reset_and_mpc_adopt_dynamics_with_other_memory_shape(model):
    model = copy.deepcopy(model)
    envs = gymnasium.make_vec("Imagined-v0", 2, model=model, stochastic=False)
    agent = MPC(model, Unchanged())
    envs.step(agent.act(envs.reset(seed=0)[0]))
    replace_dynamics(model)
    observation, _ = envs.reset(options={"reset_mask": np.array([True, False])})
    np.testing.assert_allclose(envs.step(agent.act(observation))[0][..., :8], observation[..., :8], atol=1e-6)
    np.testing.assert_allclose(agent.imagined().slots[:, -1], observation[..., :8], atol=1e-6)


def test_out_of_distribution_actions_raise_uncertainty_and_penalty(model):
    def measure_uncertainty_and_penalty(policy, doubt_penalty):
        envs = gymnasium.make_vec("Imagined-v0", 64, model=model, doubt_penalty=doubt_penalty)
        observations, _ = envs.reset(seed=0)
        rows = []
        for _ in range(20):
            observations, rewards, _, _, info = envs.step(policy(observations))
            rows.append([info["doubt"], info["task_reward"] - rewards])
        return np.mean(rows[5:], axis=(0, 2))

    def run_actor(observations):
        return model.actor(torch.from_numpy(observations)).numpy()

    def saturate_actions(_):
        return np.sign(sample_actions(64))

    actor_uncertainty, _ = measure_uncertainty_and_penalty(run_actor, 1.0)
    uncertainty, penalty = measure_uncertainty_and_penalty(saturate_actions, 1.0)
    assert uncertainty > 2 * actor_uncertainty
    assert penalty > 0.005
    assert measure_uncertainty_and_penalty(saturate_actions, 0)[1] == 0


@pytest.mark.parametrize("setting", [{"horizon": 0}, {"starts": "last"}, {"doubt_penalty": -1}, {"device": "cuda:99"}])
def test_invalid_setting_is_rejected_by_name(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        gymnasium.make(IMAGINED_PUSH, **setting)
