"""Every built-in dynamics can be trained, stored and used as an env."""

from dataclasses import replace

import gymnasium
import numpy as np
import pytest
import torch

import worldmodel
import worldmodel_env
from planners import MPC, Gradient
from support.dynamics import build_model_with_dynamics
from worldmodel_env.dynamics import NAMED_DYNAMICS, SlotPiSettings
from worldmodel_env.fields import FieldModel, rollout, train_on_fields
from worldmodel_env.training.encoding import encode_trajectories
from worldmodel_env.training.optimization import fork_seeded_rng
from worldmodel_env.training.presets import PRESETS
from worldmodel_env.training.stages.squared_error import SquaredError, compute_rollout_error, train_with_squared_error

TRAINABLE_DYNAMICS = [name for name in NAMED_DYNAMICS if name != "copy"]


@pytest.fixture(scope="module")
def trajectories(model, push_episodes):
    return encode_trajectories(model, push_episodes)


@pytest.mark.parametrize("name", TRAINABLE_DYNAMICS)
def test_trained_dynamics_beats_identity_baseline(model, trajectories, name):
    settings = SquaredError(num_steps=150, sequence_length=1, learning_rate=1e-2)
    with fork_seeded_rng(0):
        trained_model = build_model_with_dynamics(model, NAMED_DYNAMICS[name])
        train_with_squared_error(trained_model, trajectories, settings)
    identity_model = build_model_with_dynamics(model, NAMED_DYNAMICS["copy"])
    rows = trajectories.get_transition_rows()
    trained_error = compute_rollout_error(trained_model, trajectories, rows, 1)
    identity_error = compute_rollout_error(identity_model, trajectories, rows, 1)
    assert trained_error < 0.8 * identity_error


@pytest.mark.parametrize(("name", "is_static"), [("ocvp-slot", False), ("copy", True)])
def test_baseline_is_stored_and_loads_as_env(push_episodes, tmp_path, name, is_static):
    model_directory = tmp_path / name
    worldmodel.train(push_episodes.directory, model_directory, preset="tiny", dynamics=name)
    metadata = worldmodel.inspect(model_directory)
    assert metadata["dynamics"] == name
    assert f"--dynamics {name}" in metadata["command"]
    env = gymnasium.make("Imagined-v0", model=model_directory, stochastic=False)
    observation, _ = env.reset(seed=0)
    next_observation, *_ = env.step(np.ones(9, np.float32))
    assert np.array_equal(observation, next_observation) == is_static


def test_unknown_dynamics_error_lists_valid_names(push_episodes, tmp_path):
    with pytest.raises(ValueError, match=r"'ocpv'.*slotformer"):
        worldmodel.train(push_episodes.directory, tmp_path / "model", dynamics="ocpv")


def test_slotpi_supports_planning_and_has_state_dependent_energy(push_episodes, tmp_path):
    preset = replace(PRESETS["tiny"], dynamics=SquaredError(num_steps=10, sequence_length=2, image_weight=1.0))
    worldmodel.train(push_episodes.directory, tmp_path / "model", preset=preset, dynamics="slotpi")
    model = worldmodel_env.load(tmp_path / "model")
    env = gymnasium.make("Imagined-v0", model=model, stochastic=False)
    observation, _ = env.reset(seed=0)
    for optimizer in (None, Gradient()):
        next_observation, *_ = env.step(MPC(model, optimizer, horizon=2).act(observation))
        assert (next_observation != observation).any()
        observation = next_observation

    state = model.burn_in_state(model.initial_states, torch.arange(5))
    energy = model.dynamics.energy(state.slots, state.memory)
    assert energy.shape == state.slots.shape[:2]
    assert energy.sum(1).std() > 0
    # The momentum comes from the history, so the same slots at rest have a different energy.
    resting_energy = model.dynamics.energy(state.slots, model.dynamics.blank(state.slots))
    assert not torch.allclose(energy, resting_energy)


def test_field_model_learns_traveling_wave():
    with fork_seeded_rng(0):
        phases = 6.3 * torch.rand(9, 1, 1, 1, 1) + 0.5 * torch.arange(8.0).view(8, 1, 1, 1)
        fields = (torch.arange(8) * torch.pi / 4 + phases).sin().expand(-1, -1, 1, 8, 8)
        settings = SlotPiSettings(width=16, layers=1, window=2, identity=False)
        model = FieldModel((1, 8, 8), settings, periodic=True)
        train_on_fields(model, fields[1:], 80, learning_rate=1e-2)
    context = fields[:1, :2]
    target = fields[:1, 2:]
    model_error = (rollout(model, context, 6) - target).std()
    last_frame_error = (context[:, -1:] - target).std()
    assert model_error < last_frame_error / 4
