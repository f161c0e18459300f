"""Time limits of the imagined envs."""

import gymnasium
import pytest

from support.rollouts import ACTION, IMAGINED_PUSH, count_steps
from worldmodel_env.sb3 import make_vec_env
from worldmodel_env.worlds import PRETRAINED_WORLDS


def count_vector_steps(envs, max_steps=100):
    envs.reset(seed=0)
    return next((count for count in range(1, max_steps + 1) if envs.step(ACTION[None])[3].all()), None)


def count_sb3_steps(envs, max_steps=100):
    envs.reset()
    return next((count for count in range(1, max_steps + 1) if envs.step(ACTION[None])[2].all()), None)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, 32),
        ({"max_episode_steps": 40}, 40),
        ({"max_episode_steps": 3}, 3),
        ({"max_episode_steps": -1}, None),
        ({"horizon": 40}, 40),
        ({"horizon": 3, "max_episode_steps": 40}, 3),
    ],
)
@pytest.mark.parametrize("env_id", [IMAGINED_PUSH, "Imagined-v0"])
def test_every_imagined_interface_applies_time_limit(model, env_id, settings, expected):
    env = gymnasium.make(env_id, model=model, **settings)
    assert env.spec.max_episode_steps == expected
    assert count_steps(env) == expected
    assert count_steps(env.unwrapped) == expected
    envs = gymnasium.make_vec(env_id, model=model, **settings)
    assert envs.spec.max_episode_steps == expected
    assert count_vector_steps(envs) == expected
    assert count_vector_steps(gymnasium.make_vec(envs.spec)) == expected
    assert count_vector_steps(gymnasium.make_vec(env_id, 1, "sync", model=model, **settings)) == expected
    assert count_sb3_steps(make_vec_env(env_id, model=model, **settings)) == expected


@pytest.mark.parametrize("make", [gymnasium.make, gymnasium.make_vec, make_vec_env])
def test_horizon_above_explicit_time_limit_is_rejected(make):
    with pytest.raises(ValueError, match="max_episode_steps=40"):
        make(IMAGINED_PUSH, horizon=40, max_episode_steps=10)


@pytest.mark.parametrize("world", PRETRAINED_WORLDS.values(), ids=list(PRETRAINED_WORLDS))
def test_twins_register_models_time_limit_and_integer_fps(world):
    env = gymnasium.make(world.imagined_id)
    assert isinstance(env.metadata["render_fps"], int)
    for env_id in (world.imagined_id, world.real_id, world.pixels_id):
        assert gymnasium.spec(env_id).max_episode_steps == env.unwrapped.model.card.max_episode_steps
