"""The built-in worlds: their experts, determinism, rendering and shipped actors."""

import copy

import gymnasium
import numpy as np
import pytest

import worldmodel_env
from collectors.env_factory import EnvFactory
from collectors.policies import POLICIES
from collectors.recording import evaluate_episode, run_episodes
from support.commands import PROJECT_DIRECTORY, run_python
from worldmodel.pipelines.agents import create_head_agent, wrap_with_encoder
from worldmodel_env.envs.pixels import Pixels
from worldmodel_env.worlds import PRETRAINED_WORLDS, WORLDS

REACH = "causalworld-reach"
LIFT = "robosuite-lift"
DOOM = "vizdoom-defend-line"


@pytest.mark.parametrize(("world_name", "expected_steps"), [(REACH, 32), (LIFT, 60)])
def test_expert_solves_its_task(expert_episodes, world_name, expected_steps):
    for episode in expert_episodes[world_name]:
        assert episode.steps == expected_steps
        assert not episode.success[0]
        assert episode.success[-1]


def test_doom_expert_has_a_high_return(expert_episodes):
    assert np.mean([episode.rewards.sum() for episode in expert_episodes[DOOM]]) > 18


@pytest.mark.parametrize("world_name", [REACH, LIFT, DOOM])
def test_episode_does_not_depend_on_earlier_episodes(expert_episodes, world_name):
    episode = expert_episodes[world_name][2]
    with gymnasium.make(WORLDS[world_name].pixels_id) as env:
        observations = [env.reset(seed=episode.seed)[0]]
        observations += [env.step(action)[0] for action in episode.actions[:20]]
    frames = [observation["pixels"] for observation in observations]
    proprio = [observation["proprio"] for observation in observations]
    np.testing.assert_array_equal(frames, episode.frames[:21])
    np.testing.assert_allclose(proprio, episode.proprio[:21], atol=1e-6)


def test_lift_frame_is_upright_rgb_and_cube_placement_covers_its_range():
    with gymnasium.make("Pixels-RobosuiteLift-v0", masks=True) as env:
        cube_positions = []
        for seed in range(20):
            observation, info = env.reset(seed=seed)
            cube_positions.append(env.unwrapped.cube_position[:2])
    is_cube = info["masks"] == 1
    cube_rows, _ = is_cube.nonzero()
    robot_rows, _ = (info["masks"] == 2).nonzero()
    max_offset = np.abs(cube_positions).max()
    assert observation["pixels"][is_cube].mean(axis=0).argmax() == 0
    assert robot_rows.mean() < cube_rows.mean()
    assert max_offset > 0.1
    assert max_offset <= 0.12


WITHOUT_EGL_PROGRAM = """
import ctypes
import gymnasium
import collectors

load_library = ctypes.CDLL.__init__

def load_library_except_egl(self, name, *args, **kwargs):
    load_library(self, str(name).replace("EGL", "absent"), *args, **kwargs)

ctypes.CDLL.__init__ = load_library_except_egl
gymnasium.make("Pixels-RobosuiteLift-v0").reset()
"""


def test_missing_system_library_error_has_the_install_command():
    assert "apt-get install libegl1" in run_python("-c", WITHOUT_EGL_PROGRAM, cwd=PROJECT_DIRECTORY).stderr


OPTIMIZER_AFTER_RENDERING_PROGRAM = """
import gymnasium
import collectors

gymnasium.make("Pixels-RobosuiteLift-v0").reset()

import torch

torch.optim.AdamW([torch.zeros(1)])
"""


def test_torch_optimizer_can_be_created_after_lift_has_rendered():
    process = run_python("-c", OPTIMIZER_AFTER_RENDERING_PROGRAM, cwd=PROJECT_DIRECTORY)
    assert process.returncode == 0, process.stderr


def test_doom_matches_the_stock_env_and_leaves_no_files(tmp_path, monkeypatch):
    from vizdoom import gymnasium_wrapper  # noqa: F401

    monkeypatch.chdir(tmp_path)
    with EnvFactory.from_name(DOOM)() as env:
        builtin_episode, _ = evaluate_episode(env, POLICIES["random"], 3)
    assert not list(tmp_path.iterdir())

    stock_env = gymnasium.make("VizdoomDefendLine-v1", frame_skip=4, max_episode_steps=2000, disable_env_checker=True)
    with Pixels(stock_env) as env:
        stock_episode, _ = evaluate_episode(env, POLICIES["random"], 3)
    np.testing.assert_array_equal(builtin_episode.rewards, stock_episode.rewards)
    for episode in (builtin_episode, stock_episode):
        assert episode.terminated[-1]
        assert episode.pictured.tolist() == [True] * episode.steps + [False]
        assert episode.frames[-1].any()


@pytest.mark.parametrize(("world_name", "min_return"), [(REACH, -1.2), (LIFT, 30), (DOOM, 18)])
def test_shipped_actor_transfers_to_the_simulator(world_name, min_return):
    model = worldmodel_env.load(world_name)
    policy = wrap_with_encoder(model, create_head_agent(model, model.actor), "actor")
    results = run_episodes(EnvFactory.from_model(model), policy, range(900_000, 900_004), num_workers=1)
    assert np.mean([result.total_reward for result in results]) > min_return


@pytest.mark.parametrize("world", PRETRAINED_WORLDS.values(), ids=list(PRETRAINED_WORLDS))
def test_copy_of_a_real_env_continues_independently(world):
    def step_and_reset(env, action):
        return [env.step(action)[0], env.reset()[0]]

    with gymnasium.make(world.real_id) as env:
        env.reset(seed=900_000)
        env.action_space.seed(0)
        env.step(env.action_space.sample())
        action = env.action_space.sample()
        with copy.deepcopy(env) as env_copy:
            expected_observations = step_and_reset(env, action)
            observations = step_and_reset(env_copy, action)
    np.testing.assert_allclose(observations, expected_observations, atol=1e-5)
