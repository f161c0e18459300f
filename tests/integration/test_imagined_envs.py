"""Imagined envs over long runs, in a new process, and on a trained model."""

import os
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.vector import AutoresetMode
from hypothesis import given
from hypothesis import strategies as st

import worldmodel_env
from support.rollouts import IMAGINED_PUSH, sample_actions
from worldmodel_env.worlds import PRETRAINED_WORLDS


def test_imagined_step_leaves_home_directory_empty(tmp_path):
    script = (
        "import os, sys\n"
        "def audit(event, arguments):\n"
        "    if event == 'import' and arguments[0] == 'onnxruntime' and 'ORT_DISABLE_TELEMETRY' not in os.environ:\n"
        "        os._exit(3)\n"
        "sys.addaudithook(audit)\n"
        "import gymnasium\n"
        f"env = gymnasium.make('worldmodel_env:{IMAGINED_PUSH}')\n"
        "env.reset()\n"
        "env.step(env.action_space.sample())\n"
    )
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("ORT_", "XDG_"))}
    subprocess.run([sys.executable, "-c", script], env=environment | {"HOME": str(tmp_path)}, check=True)
    assert list(tmp_path.iterdir()) == []


def test_reward_is_clipped_when_head_extrapolates(corridor_model):
    model = worldmodel_env.load(corridor_model)
    model.outcome.layers[-1].bias[0] += 100
    env = gymnasium.make("Imagined-v0", model=model)
    env.reset(seed=0)
    assert env.step(1)[1] == 1.0


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_autoreset_matches_sync_vector_env(corridor_model, mode):
    settings = {"num_envs": 4, "model": corridor_model, "horizon": 6}
    envs = gymnasium.make_vec("Imagined-v0", autoreset_mode=mode, **settings)
    sync_envs = gymnasium.make_vec(
        "Imagined-v0", vectorization_mode="sync", vector_kwargs={"autoreset_mode": mode}, **settings
    )
    envs.reset(seed=3)
    sync_envs.reset(seed=3)
    num_terminations = 0
    for actions in np.random.default_rng(0).choice([1, 2], (30, 4), p=[0.8, 0.2]):
        *actual, info = envs.step(actions)
        *expected, expected_info = sync_envs.step(actions)
        for actual_values, expected_values in zip(actual, expected, strict=True):
            np.testing.assert_allclose(actual_values, expected_values, atol=1e-3)
        # SyncVectorEnv omits a mask that is all False.
        for key in ("_doubt", "_final_obs"):
            np.testing.assert_array_equal(info.get(key, [False] * 4), expected_info.get(key, [False] * 4))
        num_terminations += actual[2].sum()
    assert num_terminations > 5


@given(seed=st.integers(0, 2**70), scale=st.floats(0, 100))
def test_observations_stay_in_space_until_truncation(model, seed, scale):
    envs = gymnasium.make_vec("Imagined-v0", 4, model=model, starts="any")
    envs.reset(seed=seed)
    for step_index, actions in enumerate(scale * sample_actions(32, 4), 1):
        observations, rewards, terminated, truncated, _ = envs.step(actions)
        assert observations in envs.observation_space
        assert np.isfinite(rewards).all()
        assert not terminated.any()
        assert truncated.all() == (step_index == 32)


def test_uncertainty_penalty_clips_reward_at_zero_in_terminating_env(corridor_model):
    envs = gymnasium.make_vec("Imagined-v0", 64, model=corridor_model, doubt_penalty=1e9)
    envs.unwrapped.model.uncertainty.layers[-1].bias[0] += 5  # Every step is now uncertain.
    envs.reset(seed=0)
    _, rewards, _, _, info = envs.step(np.ones(64, int))
    assert (rewards == 0).all()
    assert info["task_reward"].min() > 0.9


def read_resident_bytes():
    return 4096 * int(Path("/proc/self/statm").read_text().split()[1])


@pytest.mark.parametrize("world", PRETRAINED_WORLDS.values(), ids=list(PRETRAINED_WORLDS))
def test_million_random_steps_stay_in_space_with_constant_memory(world):
    envs = gymnasium.make_vec(world.imagined_id, 1000, horizon=500)
    envs.reset(seed=0)
    envs.action_space.seed(0)
    actions = np.concatenate([envs.action_space.sample() for _ in range(20)])
    rng = np.random.default_rng(0)
    memory_sizes = []
    for _ in range(1000):
        observations, rewards, _, _, info = envs.step(rng.choice(actions, 1000))
        assert observations in envs.observation_space
        assert np.isfinite([rewards, info["doubt"]]).all()
        memory_sizes.append(read_resident_bytes())
    assert np.median(memory_sizes[-200:]) - np.median(memory_sizes[200:400]) < 30e6


def test_imagined_doom_terminates_and_rewards_only_shooting():
    model = worldmodel_env.load("vizdoom-defend-line")

    def measure_death_rate_and_return(policy):
        envs = gymnasium.make_vec("Imagined-v0", 64, model=model, horizon=250)
        observations, _ = envs.reset(seed=0)
        is_alive = np.ones(64, bool)
        returns = np.zeros(64)
        for _ in range(249):
            observations, rewards, terminated, _, _ = envs.step(policy(observations))
            returns[is_alive] += rewards[is_alive]
            is_alive &= ~terminated
        return 1 - is_alive.mean(), returns.mean()

    def run_actor(observations):
        return model.action_codec.decode(model.actor(torch.from_numpy(observations))).numpy()

    death_rate, mean_return = measure_death_rate_and_return(run_actor)
    assert death_rate > 0.25
    assert mean_return > 20
    assert measure_death_rate_and_return(lambda _: np.zeros(64, int))[1] < 5
