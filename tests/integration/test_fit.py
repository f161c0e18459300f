"""The result of `fit`, and the rejection of its training episodes by `evaluate`."""

import shutil
from pathlib import Path

import pytest

import worldmodel
from support.commands import TINY_FIT_OPTIONS
from worldmodel.pipelines import recording_schedule
from worldmodel_env import Episodes
from worldmodel_env.errors import UserError


@pytest.fixture(scope="module")
def fit_result(tmp_path_factory):
    """A tiny model of the corridor, trained on seeds 0 to 3, and on seeds 4 and 5 in its only round."""
    return worldmodel.fit("Corridor-v0", tmp_path_factory.mktemp("fit") / "model", **TINY_FIT_OPTIONS)


def test_fit_reports_recorded_observation_keys(fit_result):
    assert fit_result["observation"]["image"] == "render()"


def test_round_scores_count_only_episodes_of_noise_free_actor(fit_result):
    (round_directory,) = Path(f"{fit_result['out']}-episodes").glob("round-*")
    actor_episode, noisy_episode = Episodes(round_directory)
    scores = fit_result["rounds"]["after 0 rounds"]
    assert noisy_episode.policy == "noisy actor"
    assert scores["episodes"] == 1
    assert scores["mean_return"] == actor_episode.rewards.sum()


def test_model_stores_fit_command(fit_result):
    assert worldmodel.inspect(fit_result["out"])["command"] == (
        "worldmodel fit Corridor-v0 --episodes 4 --rounds 1 --round-episodes 2 --policy mixed --preset tiny --seed 0 "
        "--out MODEL"
    )


def test_fit_reports_failure_if_actor_equals_random_policy_on_same_seeds(tmp_path, capsys):
    options = TINY_FIT_OPTIONS | {"rounds": 0, "steps": 4}
    result = worldmodel.fit("support.command_envs:UnobservableRewardCorridor-v0", tmp_path / "model", **options)
    assert result["baselines"]["random"]["mean_return"] == result["rounds"]["after 0 rounds"]["mean_return"]
    assert result["failed"]
    assert "The model failed. The actor is no better than random play" in capsys.readouterr().err


def test_fit_records_default_step_budgets_from_module_id(tmp_path, monkeypatch):
    monkeypatch.setattr(recording_schedule, "DEFAULT_INITIAL_STEPS", 200)
    monkeypatch.setattr(recording_schedule, "DEFAULT_ROUND_STEPS", 80)
    env_id = "support.command_envs:EndlessCorridor-v0"
    result = worldmodel.fit(env_id, tmp_path / "model", rounds=1, steps=10, preset="tiny", workers=1)
    assert [scores["real_steps"] for scores in result["rounds"].values()] == [200, 280]
    (round_directory,) = tmp_path.glob("model-episodes/round-1*")
    assert [episode.seed for episode in Episodes(round_directory)] == list(range(20, 28))


@pytest.mark.parametrize("options", [{}, {"policy": "random"}, {"steps": 1}])
def test_evaluate_rejects_episodes_with_training_seeds(fit_result, tmp_path, options):
    worldmodel.collect("Corridor-v0", tmp_path, 8, workers=1, **options)
    with pytest.raises(UserError, match=r"6 of the 8 .* training episodes .*000000000\.h5.*--seed 1000000"):
        worldmodel.evaluate(fit_result["out"], tmp_path)


def test_allowed_training_episodes_are_reported(fit_result, tmp_path):
    (round_directory,) = Path(f"{fit_result['out']}-episodes").glob("round-*")
    directory = shutil.copytree(round_directory, tmp_path / "copy")
    report_path = tmp_path / "report.html"
    result = worldmodel.evaluate(fit_result["out"], directory, report_path, (), (), allow_training_episodes=True)
    assert result["training_episodes"] == 2
    assert "2 of the 2 episodes are training episodes" in report_path.read_text()
