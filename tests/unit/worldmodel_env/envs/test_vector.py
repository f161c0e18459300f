"""The Gymnasium VectorEnv, and its agreement with the other adapters."""

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

from support.rollouts import IMAGINED_PUSH, sample_actions
from worldmodel_env.sb3 import make_vec_env


def test_single_vector_and_sb3_envs_give_equal_episodes():
    settings = {"horizon": 3, "doubt_penalty": 1.0}
    vector_envs = gymnasium.make_vec(IMAGINED_PUSH, 3, autoreset_mode=AutoresetMode.SAME_STEP, **settings)
    single_env = gymnasium.make(IMAGINED_PUSH, **settings)
    sb3_envs = make_vec_env(IMAGINED_PUSH, 3, seed=10, **settings)
    observations, _ = vector_envs.reset(seed=10)
    np.testing.assert_array_equal(sb3_envs.reset(), observations)
    np.testing.assert_array_equal(single_env.reset(seed=12)[0], observations[2])
    for actions in sample_actions(7, 3):
        observations, rewards, _, truncations, info = vector_envs.step(actions)
        sb3_observations, sb3_rewards, dones, infos = sb3_envs.step(actions)
        observation, reward, _, truncated, _ = single_env.step(actions[2])
        assert truncated == truncations[2] == dones[2] == infos[2]["TimeLimit.truncated"]
        if truncated:
            np.testing.assert_allclose(info["final_obs"][2], observation, atol=1e-3)
            np.testing.assert_allclose(infos[2]["terminal_observation"], observation, atol=1e-3)
            assert infos[2]["episode"]["l"] == 3
            observation, _ = single_env.reset()
        np.testing.assert_array_equal(sb3_observations, observations)
        np.testing.assert_allclose(observation, observations[2], atol=1e-3)
        np.testing.assert_allclose([sb3_rewards[2], reward], rewards[2], atol=1e-4)


def test_disabled_autoreset_resets_only_masked_envs():
    envs = gymnasium.make_vec(IMAGINED_PUSH, 2, horizon=1, autoreset_mode=AutoresetMode.DISABLED)
    envs.reset(seed=0)
    final_observations = envs.step(sample_actions(2))[0]
    observations, _ = envs.reset(options={"reset_mask": np.array([True, False])})
    assert (observations[0] != final_observations[0]).any()
    np.testing.assert_array_equal(observations[1], final_observations[1])
    with pytest.raises(gymnasium.error.ResetNeeded, match="reset_mask"):
        envs.step(sample_actions(2))
