"""The `steps` argument, which sets the time limit of a real env."""

from functools import partial

import pytest
from gymnasium.wrappers import TimeLimit

from collectors.env_factory import EnvFactory
from support.format1 import FIXTURE_DIRECTORY
from support.scripted_env import ScriptedEnv, count_episode_steps
from worldmodel_env import load


@pytest.mark.parametrize(("steps", "expected"), [(None, 5), (3, 3), (7, 7), (12, 12), (-1, None)])
def test_steps_replaces_nested_time_limits(steps, expected):
    env = EnvFactory(lambda: TimeLimit(TimeLimit(ScriptedEnv(), 5), 9), steps=steps).make_raw_env()
    assert count_episode_steps(env) == expected
    assert env.get_wrapper_attr("_max_episode_steps") == expected


def test_steps_beyond_internal_time_limit_is_rejected():
    make_env = partial(ScriptedEnv, is_truncated=lambda env: env.step_index >= 5)
    assert count_episode_steps(EnvFactory(make_env).make_raw_env()) == 5
    with pytest.raises(ValueError, match=r"8 steps.*after 5.*--kwargs"):
        count_episode_steps(EnvFactory(make_env, steps=8).make_raw_env())


def test_state_dependent_truncation_is_valid_under_any_limit():
    make_env = partial(ScriptedEnv, is_truncated=lambda env: env.np_random.random() < 0.2)
    assert count_episode_steps(EnvFactory(make_env, steps=100).make_raw_env()) == count_episode_steps(make_env())


def test_builtin_world_has_time_limit_of_model():
    model = load(FIXTURE_DIRECTORY / "push" / "model")
    with EnvFactory.from_model(model).make_raw_env() as env:
        assert env.get_wrapper_attr("_max_episode_steps") == 3
