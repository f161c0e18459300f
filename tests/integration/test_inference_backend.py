"""The ONNX Runtime backend gives the results of plain torch for whole models and envs."""

import copy
import subprocess
import sys
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

import worldmodel_env
from support.dynamics import build_model_with_dynamics, perturb_parameters
from support.inference import assert_steps_agree
from worldmodel_env.dynamics import NAMED_DYNAMICS, CompasSettings
from worldmodel_env.inference import MAX_CHUNK_SIZE, get_backend
from worldmodel_env.model import WorldModel
from worldmodel_env.spaces import ActionSpec
from worldmodel_env.training.optimization import fork_seeded_rng, run_optimization
from worldmodel_env.worlds import PRETRAINED_WORLDS

IMPORT_CHECK = """
import sys
import gymnasium
import worldmodel_env

env = gymnasium.make("Imagined-CausalWorldPush-v0")
print("onnx" in sys.modules)
env.reset(seed=0)
env.step(env.action_space.sample())
print("onnx" in sys.modules)
"""


@pytest.mark.parametrize("name", PRETRAINED_WORLDS)
@pytest.mark.parametrize("batch_size", [1, 5, MAX_CHUNK_SIZE + 3])
def test_traced_step_matches_torch_for_shipped_model(name, batch_size):
    model = worldmodel_env.load(name)
    with fork_seeded_rng(0):
        state = model.burn_in_state(model.initial_states, torch.arange(batch_size) + 1)
        assert_steps_agree(model, state)


@given(
    settings=st.builds(
        CompasSettings,
        width=st.sampled_from([7, 16]),
        num_layers=st.integers(1, 2),
        num_heads=st.integers(1, 2),
        window=st.integers(1, 3),
        num_contact_units=st.sampled_from([0, 4]),
    ),
    batch_size=st.sampled_from([1, 2, 7, 9, 200]),
)
def test_traced_step_matches_torch_for_any_compas_settings(model, settings, batch_size):
    with fork_seeded_rng(batch_size):
        random_model = build_model_with_dynamics(model, settings).requires_grad_(False)
        torch.nn.init.normal_(random_model.dynamics.output_projection, std=0.2)
        state = random_model.burn_in_state(model.initial_states, torch.arange(batch_size))
        assert_steps_agree(random_model, state)


@pytest.mark.parametrize("name", NAMED_DYNAMICS)
def test_backend_step_matches_torch_for_named_dynamics(model, name):
    with fork_seeded_rng(0):
        random_model = build_model_with_dynamics(model, NAMED_DYNAMICS[name]).requires_grad_(False)
        perturb_parameters(random_model.dynamics)
        for batch_size in (1, 9):
            state = random_model.burn_in_state(model.initial_states, torch.arange(batch_size))
            assert_steps_agree(random_model, state)


@pytest.mark.parametrize(
    "action_space",
    [
        spaces.Box(-3, 5, (2, 2)),
        spaces.Box(-2, 2, (), int),
        spaces.Discrete(3, start=-1),
        spaces.MultiDiscrete([2, 4], start=[1, 0]),
        spaces.MultiBinary(3),
    ],
    ids=str,
)
def test_traced_env_matches_torch_env(model, action_space):
    card = replace(model.card, actions=ActionSpec.from_space(action_space), can_terminate=True)
    with fork_seeded_rng(0):
        traced_model = WorldModel(card).requires_grad_(False)
        torch.nn.init.normal_(traced_model.dynamics.output_projection, std=0.1)
    traced_model.initial_states = model.initial_states
    traced_model.uncertainty.residuals = model.uncertainty.residuals
    torch_model = copy.deepcopy(traced_model)
    torch_model.dynamics.is_traceable = False

    traced_envs = gymnasium.make_vec("Imagined-v0", 6, model=traced_model)
    torch_envs = gymnasium.make_vec("Imagined-v0", 6, model=torch_model)
    traced_envs.reset(seed=0)
    torch_envs.reset(seed=0)
    traced_envs.action_space.seed(0)
    for _ in range(6):
        actions = traced_envs.action_space.sample()
        for actual, expected in zip(traced_envs.step(actions)[:4], torch_envs.step(actions)[:4], strict=True):
            np.testing.assert_allclose(actual, expected, atol=1e-3)


def test_weight_update_takes_effect_in_next_step(model):
    model = copy.deepcopy(model)
    state = model.burn_in_state(model.initial_states, torch.arange(2))
    action = torch.zeros(2, 9)
    bias = model.outcome.layers[-1].bias

    def compute_backend_reward():
        return get_backend(model).step(state, action).reward

    initial_reward = compute_backend_reward()
    bias[0] += 1
    torch.testing.assert_close(compute_backend_reward(), initial_reward + model.reward_scale)
    run_optimization("bias", model.outcome, bias.sum, 5, 0.1)
    torch.testing.assert_close(compute_backend_reward(), model.step(state, action).reward)
    model.reward_mean = model.reward_mean + 1
    torch.testing.assert_close(compute_backend_reward(), model.step(state, action).reward)


def test_onnx_is_imported_by_first_trace():
    output = subprocess.check_output([sys.executable, "-c", IMPORT_CHECK], text=True)
    assert output.split() == ["False", "True"]
