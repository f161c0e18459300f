"""Shipped and newly trained perception on episodes of the real simulators."""

from dataclasses import replace

import gymnasium
import numpy as np
import pytest
import torch
from torch.nn import functional

import worldmodel
import worldmodel_env
from worldmodel_env import Episodes
from worldmodel_env.metrics.masks import compute_object_iou
from worldmodel_env.perception import PerceptionSettings
from worldmodel_env.training.optimization import fork_seeded_rng
from worldmodel_env.training.presets import PRESETS, select_default_preset
from worldmodel_env.training.stages.perception import PerceptionTrainingSettings, train_perception

REACH = "causalworld-reach"
LIFT = "robosuite-lift"
DOOM = "vizdoom-defend-line"


def compute_unexplained_action_variance(model, episodes):
    """Return the fraction of the one-hot actions' variance that linear regression on the observations leaves."""
    observations = []
    for episode in episodes:
        slots = model.encoder(episode.frames[None], episode.proprio[None])[0][0]
        observations.append(model.build_observation(slots[1:], slots[:-1])[:, :-1].flatten(1))
    actions = torch.from_numpy(np.concatenate([episode.actions for episode in episodes]))
    inputs = torch.cat(observations).double()
    targets = functional.one_hot(actions.long(), 4).double()
    inputs = inputs - inputs.mean(0)
    targets = targets - targets.mean(0)
    residuals = inputs @ torch.linalg.lstsq(inputs, targets, driver="gelsd").solution - targets
    return residuals.var() / targets.var()


def test_shipped_push_model_keeps_each_object_in_one_slot(model, push_episodes):
    ious = compute_object_iou(model.encoder.perception, push_episodes)
    assert len(ious) == 5
    assert min(ious.values()) > 0.8


@pytest.mark.parametrize(("world", "object_type"), [(REACH, "finger"), (LIFT, "cube")])
def test_shipped_model_keeps_each_task_object_in_one_slot(expert_episodes, world, object_type):
    ious = compute_object_iou(worldmodel_env.load(world).encoder.perception, expert_episodes[world])
    assert min(iou for name, iou in ious.items() if object_type in name) > 0.7


def test_decoded_images_show_every_object(model, push_episodes):
    frames = np.stack([episode.frames for episode in push_episodes])
    proprio = np.stack([episode.proprio for episode in push_episodes])
    masks = np.stack([episode.masks[::4] for episode in push_episodes])
    slots, _ = model.encoder(frames, proprio)
    expected = frames[:, ::4].astype(float)
    background = model.encoder.perception.background_image.view(112, 112, 3).numpy()
    errors = abs(model.decode(slots[:, ::4]).numpy() - expected)
    background_errors = abs(background - expected)
    for label in range(1, 6):
        assert errors[masks == label].mean() < 0.5 * background_errors[masks == label].mean()


def test_default_perception_finds_the_objects_with_real_dino(push_episodes):
    training = PerceptionTrainingSettings(
        num_clips=190, num_dino_frames=16, student_steps=200, extractor_steps=400, image_decoder_steps=1
    )
    with fork_seeded_rng(0):
        perception = train_perception(push_episodes, PerceptionSettings(), training, torch.device("cpu"))
    assert min(compute_object_iou(perception, push_episodes).values()) > 0.6


@pytest.mark.parametrize("name", ["paper", "paper-recurrent"])
def test_paper_preset_trains_with_real_dino_and_runs_in_both_envs(tmp_path, name):
    worldmodel.collect("causalworld-push", tmp_path / "data", episodes=2, steps=5, workers=1)
    paper = PRESETS[name]
    preset = replace(
        PRESETS["tiny"],
        architecture=paper.architecture,
        perception=replace(paper.perception, num_clips=1, extractor_steps=10, image_decoder_steps=5),
        dynamics=replace(paper.dynamics, num_steps=5),
    )
    worldmodel.train(tmp_path / "data", tmp_path / "model", preset=preset)
    model = worldmodel_env.load(tmp_path / "model")
    assert model.encoder.perception.features(torch.zeros(1, 112, 112, 3, dtype=torch.uint8)).shape == (1, 196, 384)
    for env_id in ("Imagined-v0", "Real-v0"):
        with gymnasium.make(env_id, model=model) as env:
            observation, _ = env.reset(seed=0)
            next_observation, *_ = env.step(np.ones(9, np.float32))
        assert next_observation.shape == (7, 128)
        assert np.isfinite(next_observation).all()
        assert (next_observation != observation).any()


def test_default_preset_of_a_world_has_its_name(expert_episodes):
    assert select_default_preset(expert_episodes[LIFT]) is PRESETS[LIFT]


def test_world_without_a_preset_gets_the_one_for_its_camera(expert_episodes, monkeypatch):
    monkeypatch.delitem(PRESETS, LIFT)
    assert select_default_preset(expert_episodes[LIFT]) is PRESETS["fixed-camera"]


@pytest.mark.parametrize(
    ("world", "array_names", "expected"),
    [
        (LIFT, ["frames"], "video"),
        (REACH, ["frames"], "video"),
        (DOOM, ["frames"], "moving-camera"),
        (LIFT, ["frames", "actions"], "fixed-camera"),
    ],
)
def test_default_preset_of_imported_episodes(expert_episodes, tmp_path, world, array_names, expected):
    episode = expert_episodes[world][0]
    np.savez(tmp_path / "episode.npz", **{name: getattr(episode, name) for name in array_names})
    worldmodel.import_(tmp_path / "episode.npz", tmp_path / "episodes")
    assert select_default_preset(Episodes(tmp_path / "episodes")) is PRESETS[expected]


def test_auxiliary_action_loss_makes_actions_predictable_from_slots(expert_episodes, tmp_path):
    episodes = expert_episodes[DOOM]
    moving_camera = PRESETS["moving-camera"]
    tiny = PRESETS["tiny"]
    perception = moving_camera.architecture.perception
    perception = replace(perception, features=replace(perception.features, dino_channels=0))

    def train_and_evaluate(action_weight):
        auxiliary_losses = replace(
            moving_camera.perception.auxiliary_losses,
            num_steps=400,
            learning_rate=3e-3,
            action_weight=action_weight,
            reward_weight=0,
        )
        preset = replace(
            tiny,
            architecture=replace(moving_camera.architecture, perception=perception),
            perception=replace(tiny.perception, auxiliary_losses=auxiliary_losses),
            actor=replace(moving_camera.actor, num_steps=10),
        )
        output_directory = tmp_path / f"action-weight-{action_weight}"
        worldmodel.train(episodes.directory, output_directory, preset)
        return compute_unexplained_action_variance(worldmodel_env.load(output_directory), episodes)

    assert train_and_evaluate(action_weight=1) < 0.9 * train_and_evaluate(action_weight=0)
