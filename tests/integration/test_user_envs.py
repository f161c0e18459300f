"""`fit`, `plan` and `learn` on user envs with other action and observation spaces."""

from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import worldmodel
from support.collection_envs import GRAYSCALE_SPACE, NoiseEnv
from worldmodel_env import Episodes
from worldmodel_env.spaces import ActionSpec


@pytest.mark.parametrize(
    "action_space",
    [
        spaces.MultiDiscrete([[2, 4], [3, 1]], start=[[5, 0], [-2, 7]]),
        spaces.MultiBinary(3),
        spaces.Box(np.array([[-0.1, 3]]), np.array([[0.1, 3]]), dtype=np.float64),
    ],
    ids=str,
)
def test_fit_plan_and_learn_support_other_action_spaces(tmp_path, action_space):
    model_directory = tmp_path / "model"
    env_arguments = {"env": partial(NoiseEnv, action_space), "workers": 1}
    time_limit = 8
    worldmodel.fit(
        out=model_directory, episodes=12, rounds=1, round_episodes=3, steps=time_limit, preset="tiny", **env_arguments
    )

    plan_result = worldmodel.plan(model_directory, 2, seed=900_000, **env_arguments)
    optimal_return = time_limit * ActionSpec.from_space(action_space).high[0]
    random_return = plan_result["baselines"]["random"]["mean_return"]
    normalized_return = (plan_result["mean_return"] - random_return) / (optimal_return - random_return)
    assert normalized_return > 0.6

    learn_result = worldmodel.learn(
        model_directory, tmp_path / "agent", steps=30_000, episodes=2, first_episode=900_000, **env_arguments
    )
    assert learn_result["mean_return"] > learn_result["baselines"]["random"]["mean_return"]


@pytest.mark.parametrize(
    "action_space",
    [spaces.Box(0, np.inf, (2,)), spaces.Tuple([spaces.Discrete(2)]), spaces.Discrete(10**6)],
    ids=str,
)
def test_unsupported_action_space_is_rejected_before_any_work(tmp_path, action_space):
    with pytest.raises(ValueError, match="Wrap the env"):
        worldmodel.fit(partial(NoiseEnv, action_space), tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_model_stores_the_observation_keys_and_requires_the_env_keywords(tmp_path):
    observation_space = spaces.Dict(
        left=GRAYSCALE_SPACE,
        right=GRAYSCALE_SPACE,
        joints=spaces.Box(-1, 1, (2, 2)),
        privileged=spaces.Box(-1, 1, (5,)),
    )
    env_id = "StereoNoise-v0"
    gymnasium.register(env_id, NoiseEnv, kwargs={"observation_space": observation_space}, disable_env_checker=True)
    model_directory = tmp_path / "model"
    fit_model = partial(
        worldmodel.fit,
        env_id,
        model_directory,
        episodes=6,
        rounds=0,
        round_episodes=1,
        preset="tiny",
        steps=1,
        workers=1,
    )
    with pytest.raises(ValueError, match=r"\['left', 'right'\].*--camera"):
        fit_model()
    with pytest.raises(ValueError, match=r"'joint'.*joints"):
        fit_model(camera="left", proprio=["joint"])
    fit_model(camera="right", proprio=["joints"], kwargs='{"reward_scale": 3}')
    assert Episodes(tmp_path / "model-episodes" / "first")[0].proprio.shape == (2, 4)

    with pytest.raises(ValueError, match=r'keywords \{"reward_scale": 3\}'):
        gymnasium.make("Real-v0", model=model_directory, env=env_id)
    env = gymnasium.make("Real-v0", model=model_directory, env=env_id, reward_scale=3)
    env.reset(seed=0)
    _, reward, terminated, truncated, _ = env.step(1)
    assert reward == 3
    assert not terminated
    assert truncated
