"""Models that are trained on imported data without rewards or without actions."""

from dataclasses import replace

import gymnasium
import numpy as np
import pytest

import worldmodel
import worldmodel_env
from planners import MPC
from support.clips import create_clip, import_episodes
from worldmodel_env.training.presets import PRESETS
from worldmodel_env.training.stages.dynamics import DynamicsTrainingSettings


def test_import_resumes_and_training_merges_action_bounds(tmp_path):
    input_directory = tmp_path / "runs"
    input_directory.mkdir()
    frames = create_clip()
    for index in range(3):
        actions = np.linspace(-index, 1, 11)[:, None]
        np.savez(input_directory / f"run{index}.npz", obs=frames.transpose(0, 3, 1, 2), actions=actions)
        assert worldmodel.import_(input_directory, tmp_path / "data")["newly_imported"] == 1
    worldmodel.train(tmp_path / "data", tmp_path / "model", preset="tiny")
    env = gymnasium.make("Imagined-v0", model=tmp_path / "model")
    assert env.action_space == gymnasium.spaces.Box(-2, 1, (1,))

    observation, _ = env.reset(seed=0)
    agent = MPC(tmp_path / "model")
    with pytest.raises(ValueError, match="needs rewards"):
        agent.act(observation)
    agent.reset(goal=frames[5])
    *_, info = env.step(agent.act(observation))
    assert info["task_reward"] == 0


def test_video_model_predicts_motion_and_reports_missing_actions(tmp_path):
    frames = create_clip()
    np.savez(tmp_path / "video.npz", frames=frames)
    episodes = import_episodes(tmp_path / "video.npz")
    preset = replace(PRESETS["tiny"], dynamics=DynamicsTrainingSettings(num_steps=200, batch_size=16))
    worldmodel.train(episodes.directory, tmp_path / "model", preset=preset)
    model = worldmodel_env.load(tmp_path / "model")

    slots, _ = model.encoder(frames[None])
    future = model.rollout(model.start(frames[None, :3]), 4)
    prediction_error = (future.slots - slots[:, 3:7]).abs().mean()
    identity_error = (slots[:, 2:3] - slots[:, 3:7]).abs().mean()
    assert prediction_error < 0.5 * identity_error
    with pytest.raises(ValueError, match="needs actions"):
        MPC(model)
    with pytest.raises(ValueError, match="needs actions and rewards"):
        worldmodel.export(episodes.directory)
