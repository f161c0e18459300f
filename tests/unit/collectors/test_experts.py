from unittest import mock

import pytest

from collectors.experts import has_builtin_expert
from worldmodel_env.worlds import WORLDS, WorldSpec


@pytest.mark.parametrize(("class_name", "expected"), [("PointEnv", False), ("ExpertPointEnv", True)])
def test_world_has_an_expert_if_its_simulator_implements_the_protocol(class_name, expected):
    entry_point = f"support.collection_envs:{class_name}"
    world = WorldSpec(name="point", title="Point", entry_point=entry_point, max_episode_steps=8)
    with mock.patch.dict(WORLDS, {world.name: world}):
        assert has_builtin_expert(world.pixels_id) == expected


@pytest.mark.parametrize("env_id", [None, "Pendulum-v1"])
def test_other_envs_have_no_builtin_expert(env_id):
    assert not has_builtin_expert(env_id)
