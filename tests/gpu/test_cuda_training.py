"""Models and agents that are trained on a GPU also work on the CPU. No simulator is needed."""

from dataclasses import fields, is_dataclass, replace

import gymnasium
import numpy as np
import pytest
import torch
from stable_baselines3 import PPO

import worldmodel
import worldmodel_env
from support.corridor import create_corridor_preset
from support.cuda import assert_close_across_devices, requires_cuda
from support.inference import assert_steps_agree
from support.puck import PuckEnv
from worldmodel_env.dynamics import NAMED_DYNAMICS
from worldmodel_env.training.presets import PRESETS

pytestmark = requires_cuda


@pytest.fixture(scope="module")
def episode_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("puck")
    worldmodel.collect(PuckEnv, directory, 12, policy="random", steps=16, workers=1)
    return directory


def replace_step_counts(settings, num_steps):
    """Return a copy of the nested `settings` in which every stage trains for `num_steps`."""
    changes = {}
    for field in fields(settings):
        value = getattr(settings, field.name)
        if is_dataclass(value):
            changes[field.name] = replace_step_counts(value, num_steps)
        elif field.name.endswith("steps"):
            changes[field.name] = num_steps
    return replace(settings, **changes)


def test_gpu_trained_model_and_agent_solve_real_env_and_load_on_cpu(tmp_path):
    model_directory = tmp_path / "model"
    env_options = {"env": "Corridor-v0", "workers": 1}
    initial_rng_state = torch.cuda.get_rng_state()
    worldmodel.fit(
        out=model_directory,
        episodes=60,
        rounds=1,
        round_episodes=6,
        preset=create_corridor_preset(),
        device="cuda",
        **env_options,
    )
    for device in ("cpu", "cuda"):
        plan_result = worldmodel.plan(model_directory, 6, seed=900_000, device=device, **env_options)
        assert plan_result["mean_return"] >= 19
        assert plan_result["baselines"]["random"]["mean_return"] < 19
    learn_result = worldmodel.learn(
        model_directory,
        tmp_path / "agent",
        steps=100_000,
        episodes=6,
        first_episode=900_000,
        device="cuda",
        **env_options,
    )
    assert learn_result["mean_return"] >= 19
    assert PPO.load(learn_result["out"], device="cpu").num_timesteps >= 100_000
    assert torch.equal(torch.cuda.get_rng_state(), initial_rng_state)


@pytest.mark.parametrize("algorithm", ["ppo", "sac"])
def test_evaluation_of_gpu_agent_is_independent_of_worker_count(episode_directory, tmp_path, algorithm):
    model_directory = tmp_path / "model"
    worldmodel.train(episode_directory, model_directory, "tiny", device="cuda")

    def compute_mean_return(num_workers):
        result = worldmodel.learn(
            model_directory,
            tmp_path / f"agent-{num_workers}",
            algorithm,
            12_000,
            "slots",
            env=lambda: gymnasium.wrappers.TimeLimit(PuckEnv(), 4),
            episodes=2,
            workers=num_workers,
            device="cuda",
        )
        return result["mean_return"]

    serial_return = compute_mean_return(1)
    assert compute_mean_return(2) == pytest.approx(serial_return, rel=0.02)


@pytest.mark.parametrize("name", PRESETS)
def test_preset_trains_model_whose_evaluation_matches_cpu(episode_directory, tmp_path, name):
    model_directory = tmp_path / "model"
    preset = replace_step_counts(PRESETS[name], 3)
    preset = replace(preset, perception=replace(preset.perception, num_clips=24, num_dino_frames=8))
    worldmodel.train(episode_directory, model_directory, preset, device="cuda")

    def compute_slot_mse(device, report_name):
        result = worldmodel.evaluate(
            model_directory, episode_directory, tmp_path / report_name, device=device, allow_training_episodes=True
        )
        return result["slot_mse"]

    expected = compute_slot_mse("cpu", "expected.html")
    assert compute_slot_mse("cuda", "actual.html") == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize("name", NAMED_DYNAMICS)
def test_dynamics_trains_and_its_rollout_matches_cpu(episode_directory, tmp_path, name):
    model_directory = tmp_path / "model"
    worldmodel.train(episode_directory, model_directory, "tiny", name, device="cuda")
    predictions = []
    for device in ("cpu", "cuda"):
        model = worldmodel_env.load(model_directory, device)
        state = model.burn_in_state(model.initial_states, torch.arange(4, device=device))
        predictions.append(model.rollout(state, np.ones((4, 3, 2))).slots)
        assert_steps_agree(model, state)
    assert_close_across_devices(*predictions)


def test_training_is_deterministic(episode_directory, tmp_path):
    weights = []
    for name in ("first", "second"):
        worldmodel.train(episode_directory, tmp_path / name, "tiny", device="cuda")
        weights.append((tmp_path / name / "weights.safetensors").read_bytes())
    assert weights[0] == weights[1]
