"""Complete training runs: their inputs, their resumption, their logs and the policies that they produce."""

from dataclasses import replace
from unittest import mock

import gymnasium
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import worldmodel
import worldmodel_env
from support.corridor import Corridor
from support.settings import SHORT_TRAINING_SETTINGS
from worldmodel_env import Episodes
from worldmodel_env.episodes.store import write_episode
from worldmodel_env.errors import DivergenceError
from worldmodel_env.training import trainer
from worldmodel_env.training.encoding import encode_trajectories
from worldmodel_env.training.optimization import fork_seeded_rng
from worldmodel_env.training.policy.ppo import PPOSettings
from worldmodel_env.training.policy.training import train_goal_policy
from worldmodel_env.training.presets import PRESETS
from worldmodel_env.training.stages.squared_error import compute_rollout_error


class SelfTruncatingCorridor(Corridor):
    """Truncates itself after 3 steps, and never terminates."""

    def reset(self, *, seed=None, options=None):
        self.num_steps = 0
        return super().reset(seed=seed, options=options)

    def step(self, action):
        self.num_steps += 1
        observation, reward, _, _, info = super().step(action)
        return observation, reward, False, self.num_steps == 3, info


class EarlyTerminatingCorridor(SelfTruncatingCorridor):
    """Terminates after 3 steps."""

    def step(self, action):
        observation, reward, _, is_last_step, info = super().step(action)
        return observation, reward, is_last_step, False, info


@pytest.fixture(scope="module")
def corridor_episodes(tmp_path_factory):
    directory = tmp_path_factory.mktemp("corridor")
    worldmodel.collect("Corridor-v0", directory, episodes=8, workers=1)
    return Episodes(directory)


def read_weights(model_directory):
    return (model_directory / "weights.safetensors").read_bytes()


def forbid_stage(function_name):
    return mock.patch.object(trainer, function_name, side_effect=AssertionError("A cached stage was trained again."))


def test_segmentation_masks_do_not_affect_the_weights(push_episodes, tmp_path):
    for episode, path in zip(push_episodes, push_episodes.paths, strict=True):
        write_episode(replace(episode, masks=None), tmp_path / "episodes" / path.name)
    worldmodel.train(push_episodes.directory, tmp_path / "with_masks", preset="tiny")
    worldmodel.train(tmp_path / "episodes", tmp_path / "without_masks", preset="tiny")
    assert read_weights(tmp_path / "with_masks") == read_weights(tmp_path / "without_masks")


def test_evaluation_seeds_are_rejected(tmp_path):
    worldmodel.collect("Corridor-v0", tmp_path / "episodes", episodes=2, seed=999_999, workers=1)
    with pytest.raises(ValueError, match="seed 1000000"):
        worldmodel.train(tmp_path / "episodes", tmp_path / "model")


def test_paths_in_env_kwargs_are_redacted_in_the_model(corridor_episodes, tmp_path):
    for episode, path in zip(corridor_episodes, corridor_episodes.paths, strict=True):
        source = replace(episode.source, env_kwargs={"scene": "/data/private/scene.xml"})
        write_episode(replace(episode, source=source), tmp_path / "episodes" / path.name)
    worldmodel.train(tmp_path / "episodes", tmp_path / "model", "tiny")
    metadata = (tmp_path / "model" / "model.json").read_text()
    assert "scene" in metadata
    assert "private" not in metadata


@pytest.mark.parametrize(("env_class", "time_limit"), [(SelfTruncatingCorridor, 3), (EarlyTerminatingCorridor, 20)])
def test_model_stores_the_effective_time_limit_and_the_reward_range(tmp_path, env_class, time_limit):
    def make_env():
        return gymnasium.wrappers.TimeLimit(env_class(), max_episode_steps=20)

    settings_path = tmp_path / "short.toml"
    settings_path.write_text(SHORT_TRAINING_SETTINGS)
    worldmodel.collect(make_env, tmp_path / "episodes", episodes=4, workers=1)
    worldmodel.train(tmp_path / "episodes", tmp_path / "model", str(settings_path))
    card = worldmodel_env.load(tmp_path / "model").card
    assert card.max_episode_steps == time_limit
    assert card.reward_range == (1.0, 1.0)


def test_interrupted_fit_resumes_to_the_same_result(tmp_path):
    def run_fit(name):
        return worldmodel.fit(
            "Corridor-v0", tmp_path / name, episodes=8, rounds=2, round_episodes=4, preset="tiny", workers=1
        )

    rng_state = torch.get_rng_state()
    expected = run_fit("uninterrupted")
    assert torch.equal(rng_state, torch.get_rng_state())

    for function_name in ("train_uncertainty", "train_goal_policy"):
        with mock.patch.object(trainer, function_name, side_effect=KeyboardInterrupt), pytest.raises(KeyboardInterrupt):
            run_fit("interrupted")
        assert not (tmp_path / "interrupted").exists()
    with forbid_stage("train_dynamics"):
        resumed = run_fit("interrupted")

    assert read_weights(tmp_path / "interrupted") == read_weights(tmp_path / "uninterrupted")
    assert resumed["rounds"] == expected["rounds"]
    real_steps = [scores["real_steps"] for scores in expected["rounds"].values()]
    assert len(real_steps) == 3
    assert real_steps == sorted(set(real_steps))
    with pytest.raises(FileExistsError):
        run_fit("interrupted")


def test_diverged_run_names_the_stage_and_resumes_from_the_cache(corridor_episodes, tmp_path):
    settings_path = tmp_path / "mes réglages.toml"
    settings_path.write_text(f"{SHORT_TRAINING_SETTINGS}outcome.learning_rate = 1e30")
    with pytest.raises(DivergenceError, match=r"outcome head diverged.*now 1e\+30"):
        worldmodel.train(corridor_episodes.directory, tmp_path / "model", str(settings_path))

    settings_path.write_text(f"{SHORT_TRAINING_SETTINGS}outcome.learning_rate = 1e-3", "utf-8-sig", newline="\r\n")
    with forbid_stage("train_cloned_policy"):
        worldmodel.train(corridor_episodes.directory, tmp_path / "model", str(settings_path))
    for name, parameter in worldmodel_env.load(tmp_path / "model").named_parameters():
        assert parameter.isfinite().all(), name


def test_training_logs_losses_segmentations_and_returns(corridor_model):
    log_directory = corridor_model.with_name("model-logs")
    perception_events = EventAccumulator(str(log_directory / "01-perception")).Reload()
    losses = [event.value for event in perception_events.Scalars("loss/extractor")]
    assert len(losses) == 100
    assert losses[-1] < losses[0] / 2
    (image_tag,) = perception_events.Tags()["images"]
    assert perception_events.Images(image_tag)[0].height == 3 * 112
    run_events = EventAccumulator(str(log_directory)).Reload()
    assert run_events.Scalars("actor/mean_return")[0].value > 1


def test_image_weight_adds_the_image_loss_to_the_rollout_error(model, push_episodes):
    trajectories = encode_trajectories(model, push_episodes)
    start_rows = trajectories.get_transition_rows()
    with fork_seeded_rng(0):
        slot_error = compute_rollout_error(model, trajectories, start_rows, 2, image_weight=0)
        total_error = compute_rollout_error(model, trajectories, start_rows, 2, image_weight=1)
    assert 0 < total_error - slot_error < 0.2


def test_ppo_with_imitation_trains_the_goal_policy(push_episodes):
    model = worldmodel_env.load("causalworld-push")
    initial_weights = torch.nn.utils.parameters_to_vector(model.goal_policy.parameters())
    settings = PPOSettings(num_steps=2, num_envs=4, horizon=2, imitation_weight=1.0)
    with fork_seeded_rng(0):
        train_goal_policy(model, encode_trajectories(model, push_episodes), settings)
    assert not torch.equal(torch.nn.utils.parameters_to_vector(model.goal_policy.parameters()), initial_weights)


def test_ppo_actor_solves_the_real_corridor_and_ood_classifier_flags_invalid_states(tmp_path):
    base = PRESETS["fixed-camera"]
    tiny = PRESETS["tiny"]
    preset = replace(
        tiny,
        architecture=replace(base.architecture, ood_width=32),
        perception=replace(tiny.perception, extractor_steps=100),
        outcome=replace(base.outcome, num_steps=500, prioritized_fraction=0.3),
        dynamics=replace(base.dynamics, num_steps=300, batch_size=64),
        uncertainty=replace(tiny.uncertainty, num_steps=200),
        ood=replace(base.ood, num_steps=1, adversary=replace(base.actor, num_steps=40), classifier_steps=200),
        actor=replace(base.actor, num_steps=300),
    )
    result = worldmodel.fit(
        "Corridor-v0", tmp_path / "model", episodes=60, rounds=0, round_episodes=15, preset=preset, workers=1
    )
    assert result["rounds"]["after 0 rounds"]["mean_return"] >= 19

    model = worldmodel_env.load(tmp_path / "model")
    observations = model.burn_in_state(model.initial_states, torch.arange(50)).observation
    recorded_logit = model.uncertainty.ood_classifier(observations.flatten(1)).mean()
    permuted_logit = model.uncertainty.ood_classifier(observations.roll(1, 2).flatten(1)).mean()
    assert recorded_logit < 0
    assert recorded_logit < permuted_logit
