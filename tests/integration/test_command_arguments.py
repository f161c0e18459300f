"""Commands reject invalid options and output paths before any work."""

from dataclasses import replace
from pathlib import Path
from unittest import mock

import pytest

import worldmodel
import worldmodel_env
from collectors.env_factory import EnvFactory
from planners import CEM
from support.commands import TINY_FIT_OPTIONS
from support.settings import SHORT_TRAINING_SETTINGS
from worldmodel_env.dynamics import SlotPiSettings
from worldmodel_env.errors import UserError
from worldmodel_env.training.presets import PRESETS


@pytest.mark.parametrize(
    "options", [{"workers": 0}, {"seed": -1}, {"seed": 0.5}, {"policy": "unknown"}, {"rounds": -1}, {"rounds": 0.5}]
)
def test_fit_rejects_invalid_option(working_directory, options):
    (name,) = options
    with pytest.raises(UserError, match=name):
        worldmodel.fit("Corridor-v0", "model", **TINY_FIT_OPTIONS | options)
    assert list(working_directory.iterdir()) == []


DISTANCE_REWARD_PRESET = replace(
    PRESETS["tiny"], architecture=replace(PRESETS["tiny"].architecture, reward_head="distance")
)


@pytest.mark.parametrize(
    ("env", "options"),
    [("Corridor-v0", {"preset": DISTANCE_REWARD_PRESET}), ("causalworld-reach", {"proprio": ()})],
    ids=["explicit preset", "default preset"],
)
def test_fit_rejects_distance_reward_without_proprio_before_recording(working_directory, env, options):
    with pytest.raises(UserError, match=r"reward_head.*proprio"):
        worldmodel.fit(env, "model", episodes=1, workers=1, **options)
    assert list(working_directory.iterdir()) == []


@pytest.mark.parametrize(
    "options",
    [{"algo": "a2c"}, {"extractor": "slot"}, {"seed": -1}, {"seed": 2**32}, {"first_episode": -1}, {"steps": 0.5}],
)
def test_learn_rejects_invalid_option(working_directory, options):
    (name,) = options
    with pytest.raises(UserError, match=f"{name} is "):
        worldmodel.learn("causalworld-push", "agent", **options)
    assert list(working_directory.iterdir()) == []


def test_learn_rejects_algorithm_that_does_not_support_action_space(tmp_path):
    with pytest.raises(UserError, match="Choose ppo or sac"):
        worldmodel.learn("causalworld-push", tmp_path / "agent", "dqn")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prior": "clone"}, "prior"),
        ({"workers": 0}, "workers is 0"),
        ({"planner": CEM}, "Optimizer instance"),
        ({"objects": (0,)}, "--goal-images"),
        ({"goal_images": True, "match": "hungarian"}, "match is"),
        ({"goal_images": True, "objects": (99,)}, "objects"),
    ],
)
def test_plan_rejects_invalid_option_before_building_env(options, message):
    with (
        mock.patch.object(EnvFactory, "from_model", side_effect=AssertionError("an env was built")),
        pytest.raises(UserError, match=message),
    ):
        worldmodel.plan("causalworld-push", **options)


@pytest.mark.parametrize("output", [".", "../working", "../file/model", "../loop", "../loop/model", "x" * 250])
@pytest.mark.parametrize(("command", "source"), [("fit", "Corridor-v0"), ("learn", "causalworld-push")])
def test_unusable_output_path_is_rejected_by_name(working_directory, command, source, output):
    Path("../file").touch()
    Path("../loop").symlink_to("loop")
    with pytest.raises(OSError, match=r"cannot be (written|replaced)") as error_info:
        getattr(worldmodel, command)(source, output)
    assert output in str(error_info.value)
    assert list(working_directory.iterdir()) == []


def test_train_with_settings_instance_writes_through_symlink(working_directory, tmp_path):
    settings_path = tmp_path / "settings.toml"
    # The architecture table would override the dynamics argument.
    settings_lines = [line for line in SHORT_TRAINING_SETTINGS.splitlines() if not line.startswith("architecture")]
    settings_path.write_text("\n".join(settings_lines))
    worldmodel.collect("Corridor-v0", "episodes", 4, workers=1)
    Path("target").mkdir()
    Path("link").symlink_to("target")
    result = worldmodel.train("episodes", "link", settings_path, SlotPiSettings(width=8))
    assert result["out"] == "link"
    assert worldmodel_env.load(Path("target")).card.architecture.dynamics == SlotPiSettings(width=8)
    assert sorted(path.name for path in working_directory.iterdir()) == ["episodes", "link", "link-logs", "target"]


@pytest.mark.parametrize("data", ["model", "model/episodes"])
def test_fit_rejects_episode_directory_inside_output_directory(working_directory, data):
    with pytest.raises(UserError, match="data must be outside out"):
        worldmodel.fit("Corridor-v0", "model", data=data, episodes=1, workers=1)
    assert list(working_directory.iterdir()) == []
