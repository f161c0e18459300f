"""Stable-Baselines3's VecEnv contract."""

import gymnasium
import numpy as np
import pytest
from stable_baselines3.common.vec_env import DummyVecEnv

from support.rollouts import ACTION, IMAGINED_PUSH
from worldmodel_env.sb3 import make_vec_env


@pytest.mark.parametrize("vec_env_cls", [None, DummyVecEnv])
def test_sb3_env_trains_on_penalty_and_reports_task_return(tmp_path, vec_env_cls):
    envs = make_vec_env(
        "Imagined-RobosuiteLift-v0", 2, seed=0, monitor_dir=tmp_path / "logs", vec_env_cls=vec_env_cls, horizon=20
    )
    envs.reset()
    steps = [envs.step(action) for action in np.random.default_rng(0).uniform(-1, 1, (20, 2, 7))]
    envs.close()
    task_return = sum(infos[0]["task_reward"] for *_, infos in steps)
    assert sum(rewards[0] for _, rewards, *_ in steps) < task_return - 0.1
    assert steps[-1][3][0]["episode"]["r"] == pytest.approx(task_return, abs=1e-4)
    first_row = (tmp_path / "logs" / "0.monitor.csv").read_text().splitlines()[2]
    assert float(first_row.split(",")[0]) == pytest.approx(task_return, abs=1e-4)


def test_sb3_attributes_apply_per_env():
    envs = make_vec_env(IMAGINED_PUSH, 2, seed=0, env_kwargs={"horizon": 5})
    assert envs.get_attr("action_space")[0].shape == (9,)
    assert not envs.has_attr("compute_reward")
    assert envs.get_attr("_max_episode_steps") == [5, 5]
    envs.set_attr("label", "second", indices=1)
    assert envs.get_attr("label", indices=1) == ["second"]
    envs.set_attr("horizon", 1, indices=[0])
    assert [spec.max_episode_steps for spec in envs.get_attr("spec")] == [1, 5]
    envs.reset()
    assert envs.step(np.stack([ACTION] * 2))[2].tolist() == [True, False]
    assert envs.env_method("render", indices=0)[0].shape == (112, 112, 3)
    with pytest.raises(ValueError, match="indices=None"):
        envs.set_attr("starts", "any", indices=0)


def test_sb3_set_attr_changes_initial_states():
    envs = make_vec_env(IMAGINED_PUSH, 4)
    envs.reset()
    envs.set_attr("starts", "any")
    envs.seed(0)
    np.testing.assert_array_equal(envs.reset(), make_vec_env(IMAGINED_PUSH, 4, seed=0, starts="any").reset())


def test_sb3_options_apply_per_env(model):
    frames = model.decode(model.initial_states.slots[:3].float()).numpy()
    proprio = np.zeros((3, 9), np.float32)
    options = [
        {},
        {"frames": frames[:1], "proprio": proprio[:1]},
        {"frames": frames, "proprio": proprio, "actions": np.stack([ACTION] * 2)},
    ]
    envs = make_vec_env(IMAGINED_PUSH, 3, seed=0)
    envs.set_options(options)
    expected = [gymnasium.make(IMAGINED_PUSH).reset(seed=seed, options=options[seed])[0] for seed in range(3)]
    np.testing.assert_allclose(envs.reset(), expected, atol=1e-5)


def test_sb3_wrapper_class_wraps_each_env():
    envs = make_vec_env(
        IMAGINED_PUSH, 2, wrapper_class=gymnasium.wrappers.ReshapeObservation, wrapper_kwargs={"shape": (112,)}
    )
    assert envs.reset().shape == (2, 112)
