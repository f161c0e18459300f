"""A world needs only a simulator and a `WorldSpec`: no expert, preset or shipped model."""

from unittest import mock

import gymnasium
import pytest

import worldmodel
from worldmodel_env import Episodes
from worldmodel_env.training.presets import PRESETS, select_default_preset
from worldmodel_env.worlds import BUILTIN_ENV_IDS, WORLDS, WorldSpec

POINT = WorldSpec(name="point", title="Point", entry_point="support.collection_envs:PointEnv", max_episode_steps=8)


@pytest.fixture(autouse=True)
def register_point_world():
    """Do at run time what an entry in WORLDS does on import."""
    with mock.patch.dict(WORLDS, {POINT.name: POINT}), mock.patch.dict(gymnasium.registry):
        gymnasium.register(POINT.pixels_id, POINT.entry_point, max_episode_steps=POINT.max_episode_steps)
        BUILTIN_ENV_IDS.add(POINT.pixels_id)
        yield
        BUILTIN_ENV_IDS.remove(POINT.pixels_id)


def test_world_is_recorded_with_masks_and_gets_a_generic_preset(tmp_path):
    worldmodel.collect("point", tmp_path, episodes=3, masks=True, workers=1)
    episodes = Episodes(tmp_path)
    assert episodes[0].masks.shape == (9, 112, 112)
    assert episodes.get_common_source().objects == ("point",)
    assert select_default_preset(episodes) is PRESETS["fixed-camera"]


def test_model_in_a_directory_with_the_name_of_the_world_is_fitted_and_evaluated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    worldmodel.fit("point", "point", episodes=6, rounds=0, round_episodes=1, preset="tiny", workers=1)
    result = worldmodel.plan("point", episodes=1, planner="none", seed=900_000, workers=1)
    assert result["baselines"].keys() == {"random", "cloned", "prior"}
