"""The scores, the verdict and the report of `evaluate`, on real Push episodes."""

import copy
import html
import re
from dataclasses import replace

import pytest
import torch

import worldmodel
import worldmodel_env
from support.commands import write_episodes
from support.format1 import FIXTURE_DIRECTORY
from worldmodel_env import Episodes
from worldmodel_env.errors import UserError


def evaluate_at_full_length(model, directory, **options):
    return worldmodel.evaluate(model, directory, horizons=(), spans=(), **options)


def test_evaluate_returns_segmentation_and_prediction_scores(push_episodes):
    result = worldmodel.evaluate("causalworld-push", push_episodes.directory)
    for name in ("ari", "fg_ari", "mbo", "trajectory_idf1", "episodic_idf1"):
        assert result[name] > 0.85, name
    assert list(result["horizons"]) == ["10 steps"]
    assert list(result["spans"]) == ["20 steps"]
    horizon_scores = result["horizons"]["10 steps"]
    assert horizon_scores["slot_mse_vs_copy"] < 0.6
    assert horizon_scores["ssim"] > 0.7
    assert 0 < horizon_scores["slot_mse"] < result["slot_mse"]


def test_evaluate_without_masks_returns_only_prediction_scores(model, push_episodes, tmp_path):
    result = worldmodel.evaluate(model, write_episodes([replace(push_episodes[0], masks=None)], tmp_path))
    assert result["ari"] is None
    assert result["slot_mse"] > 0


def test_evaluate_rejects_episodes_without_actions(model, push_episodes, tmp_path):
    episode = push_episodes[0]
    clip = replace(episode, actions=None, source=replace(episode.source, actions=None))
    with pytest.raises(UserError, match=r"video has no actions.*Use episodes of the model's env"):
        worldmodel.evaluate(model, write_episodes([clip], tmp_path / "video"))


def test_model_without_episode_hashes_rejects_training_seeds_of_its_env(tmp_path):
    model = worldmodel_env.load(FIXTURE_DIRECTORY / "push" / "model")
    episode = Episodes(FIXTURE_DIRECTORY / "push" / "episodes")[0]
    other_env_episode = replace(episode, source=replace(episode.source, env_id="Other-v0"))
    candidates = [replace(episode, seed=899_999), replace(episode, seed=900_000), other_env_episode]
    with pytest.raises(UserError, match=r"1 of the 3 .*training episodes.* 0\.h5"):
        worldmodel.evaluate(model, write_episodes(candidates, tmp_path))


def test_accurate_model_is_reliable_over_full_episodes(model, push_episodes):
    result = evaluate_at_full_length(model, push_episodes.directory)
    assert result["trusted_steps"] == 29
    assert result["verdict"][0].startswith("Trust this model")
    assert result["reward"]["one_step"]["mse_vs_constant"] < 0.05
    assert result["termination"]["one_step"]["status"] == "absent"


def test_report_is_self_contained_and_replaces_earlier_report(model, push_episodes, tmp_path):
    report_path = tmp_path / "évaluation.html"
    for _ in range(2):
        result = evaluate_at_full_length(model, push_episodes.directory, html=report_path)
    page = report_path.read_text(encoding="utf-8")
    assert result["trusted_steps"] >= 8
    assert result["verdict"][1] == "Every object has a separate slot."
    assert result["verdict"][2].startswith("The data covers these episodes")
    for paragraph in result["verdict"]:
        assert paragraph in html.unescape(page)
    links = re.findall(r'(?:src|href)="([^"]*)', page)
    assert [link.partition("/")[0] for link in links] == ["data:image"] * 7


def test_verdict_reports_merged_slots_and_distribution_shift(model, push_episodes, tmp_path):
    recolored_episodes = [
        replace(episode, frames=episode.frames.max(3, keepdims=True) // 2 + episode.frames[..., ::-1] // 2)
        for episode in push_episodes[:3]
    ]
    result = evaluate_at_full_length(model, write_episodes(recolored_episodes, tmp_path))
    assert result["trusted_steps"] == 0
    assert "merged" in result["verdict"][1]
    assert "too narrow" in result["verdict"][2]


def make_rewards_constant(model):
    model.reward_scale.zero_()


def narrow_reward_range(model):
    model.card = replace(model.card, reward_range=(5.0, 6.0))


def add_false_terminations(model):
    model.card = replace(model.card, can_terminate=True)
    model.outcome.register_forward_hook(
        lambda _module, _inputs, outcome: outcome._replace(terminated_logit=torch.full_like(outcome.reward, -3))
    )


def make_dynamics_near_identity(model):
    original_step = model.dynamics.step

    def step_near_identity(slots, action, memory):
        prediction, memory = original_step(slots, action, memory)
        return slots.lerp(prediction, 1e-3), memory

    model.dynamics.step = step_near_identity


@pytest.mark.parametrize(
    ("corrupt_model", "reason"),
    [
        (make_rewards_constant, "rewards"),
        (narrow_reward_range, "rewards"),
        (add_false_terminations, "terminations"),
        (make_dynamics_near_identity, "copying"),
    ],
)
def test_corrupted_model_has_reliable_horizon_of_zero(model, push_episodes, tmp_path, corrupt_model, reason):
    corrupted_model = copy.deepcopy(model)
    corrupt_model(corrupted_model)
    directory = write_episodes([replace(push_episodes[0], masks=None)], tmp_path)
    result = evaluate_at_full_length(corrupted_model, directory)
    assert result["trusted_steps"] == 0
    assert result["verdict"][0].startswith("Do not trust")
    assert reason in result["verdict"][0]
    assert "covers" not in " ".join(result["verdict"])


def test_episodes_without_rewards_leave_rewards_untested(model, push_episodes, tmp_path):
    directory = write_episodes([replace(push_episodes[0], masks=None, rewards=None)], tmp_path)
    result = evaluate_at_full_length(model, directory)
    assert result["reward"]["one_step"]["status"] == "untested"
    assert "could not test its rewards" in result["verdict"][0]
