"""The real and the imagined env of one model."""

import copy
import warnings
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from stable_baselines3.common.env_checker import check_env as check_sb3_env

import worldmodel
import worldmodel_env
from support.rollouts import ACTION, IMAGINED_PUSH, PIXELS_PUSH, REAL_PUSH, count_steps, run_three_steps
from worldmodel_env.spaces import ActionSpec


@pytest.mark.parametrize(
    ("env_id", "settings", "expected"),
    [
        (REAL_PUSH, {}, 32),
        (REAL_PUSH, {"steps": 34}, 34),
        ("Real-v0", {"model": "causalworld-push", "max_episode_steps": 34}, 34),
        (REAL_PUSH, {"max_episode_steps": -1}, None),
    ],
)
def test_real_twin_applies_time_limit(env_id, settings, expected):
    with gymnasium.make(env_id, **settings) as env:
        assert env.spec.max_episode_steps == expected
        assert count_steps(env, max_steps=35) == expected


def test_default_time_limit_is_real_envs_when_episodes_terminate_early(tmp_path):
    worldmodel.collect("Corridor-v0", tmp_path / "data", episodes=4, steps=500, policy=lambda _: 2, workers=1)
    worldmodel.train(tmp_path / "data", tmp_path / "model", preset="tiny")
    assert gymnasium.make("Imagined-v0", model=tmp_path / "model").spec.max_episode_steps == 500
    assert gymnasium.make("Real-v0", model=tmp_path / "model", env="Corridor-v0").spec.max_episode_steps == 500


def test_real_twin_keeps_envs_action_range_for_model_of_imported_data(model):
    model = copy.deepcopy(model)
    model.card = replace(model.card, actions=ActionSpec.from_bounds(-0.1 * np.ones(9), 0.1 * np.ones(9), "Box"))
    with gymnasium.make("Real-v0", model=model) as env, gymnasium.make(REAL_PUSH) as reference_env:
        assert env.action_space == gymnasium.spaces.Box(-1, 1, (9,))
        np.testing.assert_array_equal(run_three_steps(env), run_three_steps(reference_env))


ENV_IDS = [env_id for env_id in gymnasium.registry if env_id.startswith(("Imagined-", "Real-", "Pixels-"))]


@pytest.mark.parametrize("env_id", ENV_IDS)
def test_env_passes_gymnasium_and_sb3_checkers(env_id):
    kwargs = {"model": "causalworld-push"} if env_id in ("Imagined-v0", "Real-v0") else {}
    with gymnasium.make(env_id, render_mode="rgb_array", **kwargs) as env:
        check_env(env.unwrapped)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*unconventional shape")  # SB3 warns about any Box with two axes.
            check_sb3_env(env, skip_render_check=False)
        if not env_id.startswith("Pixels"):
            check_sb3_env(gymnasium.wrappers.FlattenObservation(env))


def test_twins_have_equal_spaces_and_info_keys():
    with gymnasium.make(IMAGINED_PUSH) as imagined_env, gymnasium.make(REAL_PUSH) as real_env:
        assert imagined_env.observation_space == real_env.observation_space
        assert imagined_env.action_space == real_env.action_space
        assert gymnasium.make(real_env.spec).unwrapped.observation_space == real_env.observation_space
        for env in (imagined_env, real_env):
            env.reset(seed=0)
            assert {"task_reward", "is_success"} <= set(env.step(ACTION)[4])


def test_reset_from_clip_matches_real_twin(push_episodes):
    episode = push_episodes[0]
    with gymnasium.make(REAL_PUSH) as real_env:
        real_env.reset(seed=episode.seed)
        expected = [real_env.step(action)[0] for action in episode.actions[:5]][-1]
    clip = {"frames": episode.frames[:6], "actions": episode.actions[:5], "proprio": episode.proprio[:6]}
    np.testing.assert_allclose(gymnasium.make(IMAGINED_PUSH).reset(options=clip)[0], expected, atol=1e-3)


@pytest.mark.parametrize("env_id", [IMAGINED_PUSH, REAL_PUSH, PIXELS_PUSH])
def test_invalid_step_names_cause_and_remedy(env_id):
    with gymnasium.make(env_id) as env:
        for layer in (env, env.unwrapped):
            with pytest.raises(gymnasium.error.ResetNeeded, match=r"reset\(\)"):
                layer.step(ACTION)
        env.reset(seed=0)
        env.step(ACTION)
        with pytest.raises(ValueError, match=r"(?=.*\(3,\))(?=.*\(9,\)).*shape"):
            env.step(np.zeros(3))
        with pytest.raises(ValueError, match=r"(?si)(?=.*NaN).*finite"):
            env.step(ACTION * np.nan)
        env.step(ACTION)


def test_real_twin_of_custom_env_requires_matching_env_argument(corridor_model, model):
    with pytest.raises(ValueError, match="env="):
        gymnasium.make("Real-v0", model=corridor_model)
    with pytest.raises(ValueError, match="trained on"):
        worldmodel_env.Encoded(gymnasium.make("Corridor-v0"), model)
    real_env = gymnasium.make("Real-v0", model=corridor_model, env="Corridor-v0")
    assert real_env.reset(seed=0)[0] in gymnasium.make("Imagined-v0", model=corridor_model).observation_space
