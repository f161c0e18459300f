import copy
from unittest import mock

import gymnasium
import numpy as np
import pytest

from support.collection_envs import PointEnv
from worldmodel_env.errors import UserError

ACTION = np.float32([1, -1])


@pytest.mark.parametrize("has_masks", [False, True])
def test_observation_is_in_its_space_and_masks_are_optional(has_masks):
    env = PointEnv(masks=has_masks, size=16)
    observation, info = env.reset(seed=0)
    assert observation in env.observation_space
    assert ("masks" in info) == has_masks


def test_copy_continues_the_episode_and_the_rng():
    env = PointEnv(size=16)
    env.reset(seed=0)
    env.step(ACTION)
    env_copy = copy.deepcopy(env)
    np.testing.assert_equal(env_copy.step(ACTION), env.step(ACTION))
    np.testing.assert_equal(env_copy.reset(), env.reset())


def test_engine_starts_on_the_first_reset_and_again_after_close():
    env = PointEnv()
    with mock.patch.object(env, "_start_engine") as start_engine, mock.patch.object(env, "_stop_engine") as stop_engine:
        env.reset()
        env.reset()
        env.close()
        env.close()
        with pytest.raises(gymnasium.error.ResetNeeded):
            env.step(ACTION)
        env.reset()
    assert start_engine.call_count == 2
    assert stop_engine.call_count == 1


def test_unknown_reset_option_is_rejected():
    with pytest.raises(UserError, match="gravity"):
        PointEnv().reset(options={"gravity": 0})
