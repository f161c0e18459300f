"""Cameras, seeds and time limits of third-party simulators."""

import gc
import os
import subprocess
import sys
import time
import warnings

import gymnasium
import minigrid.wrappers
import numpy as np
import pytest

import worldmodel
from collectors.env_factory import EnvFactory
from support.scripted_env import count_episode_steps, make_nested_env
from worldmodel_env import Encoded, Episodes
from worldmodel_env.observations import FRAME_SIZE, resize_image

MINIGRID_ID = "MiniGrid-Empty-5x5-v0"


def get_reset_frame(env):
    observation, _ = env.reset(seed=0)
    return observation["pixels"]


def test_collect_reads_and_reports_nested_keys(tmp_path):
    result = worldmodel.collect(make_nested_env, tmp_path, 1, steps=2, proprio=["sensors/1/joints"], workers=1)
    assert result["observation"]["image"] == "sensors/0"
    assert result["observation"]["kept"] == ["sensors/0", "sensors/1/joints"]
    assert sorted(result["observation"]["dropped"]) == ["history", "mission", "name"]
    assert Episodes(tmp_path)[0].proprio.tolist() == [[0], [1], [2]]


@pytest.mark.parametrize(
    "env_source",
    [
        MINIGRID_ID,
        lambda: gymnasium.make(MINIGRID_ID),
        lambda: minigrid.wrappers.ImgObsWrapper(gymnasium.make(MINIGRID_ID)),
        lambda: minigrid.wrappers.ViewSizeWrapper(gymnasium.make(MINIGRID_ID), 17),
    ],
)
def test_minigrid_is_rendered(env_source):
    with gymnasium.make(MINIGRID_ID, render_mode="rgb_array") as reference_env:
        reference_env.reset(seed=0)
        expected = resize_image(reference_env.render(), FRAME_SIZE)
    with EnvFactory.from_name(env_source)() as env:
        np.testing.assert_array_equal(get_reset_frame(env), expected)
        assert env.get_wrapper_attr("_max_episode_steps") == 100


def test_minigrid_model_has_real_env(tmp_path):
    model_directory = tmp_path / "model"
    worldmodel.fit(MINIGRID_ID, model_directory, episodes=6, rounds=0, steps=8, preset="tiny", workers=1)
    real_env = gymnasium.make("Real-v0", model=model_directory, env=MINIGRID_ID)
    encoded_env = Encoded(gymnasium.make(MINIGRID_ID), model_directory)
    np.testing.assert_allclose(real_env.reset(seed=0)[0], encoded_env.reset(seed=0)[0], atol=1e-5)
    assert count_episode_steps(real_env) == 8


@pytest.mark.filterwarnings("ignore:.*precision lowered")
@pytest.mark.parametrize("has_camera", [False, True])
def test_robosuite_gym_wrapper_is_upright_seeded_and_truncated(has_camera):
    def make_env():
        with warnings.catch_warnings(action="ignore"):
            import robosuite.wrappers

            env = robosuite.make(
                "Lift",
                robots="Panda",
                horizon=1,
                hard_reset=False,
                use_camera_obs=has_camera,
                has_offscreen_renderer=has_camera,
                camera_heights=64,
                camera_widths=64,
            )
            return robosuite.wrappers.GymWrapper(env)

    with EnvFactory(make_env, proprio=["robot0_proprio-state"])() as env:
        observation, _ = env.reset(seed=0)
        other_seed_observation, _ = env.reset(seed=1)
        same_seed_observation, _ = env.reset(seed=0)
        _, _, terminated, truncated, _ = env.step(np.zeros(7))
        image_origin = env.selector.describe_keys()["image"]
    assert not terminated
    assert truncated
    assert image_origin == ("agentview_image" if has_camera else "render()")
    np.testing.assert_array_equal(observation["pixels"], same_seed_observation["pixels"])
    assert (observation["proprio"] != other_seed_observation["proprio"]).any()
    # The white table fills the bottom of the image.
    assert observation["pixels"][-16:].mean() > observation["pixels"][:16].mean() + 20


def test_mujoco_envs_render_independently():
    with EnvFactory.from_name("InvertedPendulum-v5")() as env:
        expected = get_reset_frame(env)
        with EnvFactory.from_name("Reacher-v5")() as other_env:
            other_env.reset(seed=0)
            np.testing.assert_array_equal(get_reset_frame(env), expected)
        env.reset(seed=0)
        del other_env
        gc.collect()
        np.testing.assert_array_equal(get_reset_frame(env), expected)


@pytest.mark.parametrize(
    ("variables", "rendering_code"),
    [
        ({}, "from collectors.env_factory import EnvFactory; EnvFactory.from_name('Reacher-v5')().reset()"),
        (
            {"MUJOCO_GL": "egl"},
            "env = gymnasium.make('Reacher-v5', render_mode='rgb_array'); env.reset(); env.render()",
        ),
    ],
    ids=["default", "egl"],
)
@pytest.mark.skipif(sys.platform != "linux", reason="EGL is specific to Linux.")
def test_optimizer_starts_after_mujoco_has_rendered(variables, rendering_code):
    code = (
        f"import sys, gymnasium; {rendering_code}\n"
        "import collectors.recording\n"
        "assert 'torch' not in sys.modules\n"
        "import torch\n"
        "torch.optim.AdamW([torch.zeros(1)])"
    )
    environment = {name: value for name, value in os.environ.items() if name not in ("MUJOCO_GL", "DISPLAY")}
    assert subprocess.run([sys.executable, "-c", code], env=environment | variables).returncode == 0


@pytest.mark.skipif(sys.platform != "linux", reason="The watchdog reads /proc.")
def test_vizdoom_engine_exits_with_killed_parent(tmp_path):
    code = (
        "import os, gymnasium, collectors\n"
        "env = gymnasium.make('Pixels-VizdoomDefendLine-v0')\n"
        "env.reset()\n"
        "print('started', flush=True)\n"
        "os.kill(os.getpid(), 9)"
    )
    # The engine inherits the pipe, so the call returns only once the engine has exited.
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    result = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, timeout=60)
    assert b"started" in result.stdout
    deadline = time.monotonic() + 10
    while list(tmp_path.glob("vizdoom-*")) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not list(tmp_path.glob("vizdoom-*"))


def test_atari_reset_frame_has_palette_of_later_frames():
    with EnvFactory.from_name("ale_py:ALE/Pong-v5")() as env, gymnasium.make("ALE/Pong-v5") as reference_env:
        reset_frame = get_reset_frame(env)
        reference_env.reset(seed=0)
        for action in [2, 3, 3, 0] * 10:
            frame = env.step(action)[0]["pixels"]
            expected = resize_image(reference_env.step(action)[0], FRAME_SIZE)
            np.testing.assert_array_equal(frame, expected)
    assert np.mean(reset_frame != frame) < 0.1
