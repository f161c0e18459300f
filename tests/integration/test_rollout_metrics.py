"""The rollout metrics on real Push episodes."""

import copy
from dataclasses import replace

import pytest
import torch

from worldmodel_env.dynamics import NAMED_DYNAMICS
from worldmodel_env.metrics.prediction import compute_prediction_scores, compute_slot_mse
from worldmodel_env.metrics.reliability import replay_actions
from worldmodel_env.training.encoding import encode_trajectories
from worldmodel_env.training.optimization import fork_seeded_rng


@pytest.fixture(scope="module")
def trajectories(model, push_episodes):
    return encode_trajectories(model, push_episodes)


@pytest.mark.parametrize(("horizon", "start_frames", "end_frames"), [(10, [3, 13], [13, 23]), (None, [3], [32])])
def test_horizon_is_counted_from_each_start(model, push_episodes, trajectories, horizon, start_frames, end_frames):
    copy_model = copy.deepcopy(model)
    copy_model.dynamics = NAMED_DYNAMICS["copy"].build(model.card.sizes)

    scores = compute_prediction_scores(copy_model, push_episodes, trajectories, horizon)

    object_slots = trajectories.slots.unflatten(0, (6, 33))[:, :, :5]
    expected_mse = compute_slot_mse(object_slots[:, start_frames], object_slots[:, end_frames])
    assert scores["slot_mse"] == pytest.approx(expected_mse)
    assert scores["slot_mse_vs_copy"] == pytest.approx(1)
    assert scores["rollouts"] == 6 * len(start_frames)


def test_short_horizon_error_includes_rollouts_from_later_frames(model, trajectories):
    with fork_seeded_rng(0):
        random_actions = model.action_codec.sample_uniform(len(trajectories))
    is_late = trajectories.step_index >= 13
    corrupted_actions = torch.where(is_late[:, None], random_actions, trajectories.actions)

    rollouts = replay_actions(model, trajectories)
    corrupted_rollouts = replay_actions(model, replace(trajectories, actions=corrupted_actions))

    assert corrupted_rollouts.slot_errors[:5].sum() > 1.2 * rollouts.slot_errors[:5].sum()
