"""Rollouts of the shipped Push model from real frames."""

import numpy as np
import pytest
import torch

HORIZON = 6


@pytest.fixture(scope="module")
def batch(push_episodes):
    """The arrays of the episodes by name, each of shape (episodes, time, ...)."""
    episodes = list(push_episodes)
    arrays = {}
    for name in ("frames", "actions", "proprio", "rewards"):
        arrays[name] = np.stack([getattr(episode, name) for episode in episodes])
    return arrays


def infer_state(model, batch, step_index):
    num_frames = step_index + 1
    return model.start(
        batch["frames"][:, :num_frames], batch["actions"][:, :step_index], batch["proprio"][:, :num_frames]
    )


def test_rollout_predicts_reward_better_than_last_observed_reward(model, batch):
    model_errors = []
    baseline_errors = []
    for step_index in (2, 10, 20):
        window = slice(step_index, step_index + HORIZON)
        future = model.rollout(infer_state(model, batch, step_index), batch["actions"][:, window])
        targets = batch["rewards"][:, window]
        model_errors.append(abs(future.reward.numpy() - targets))
        baseline_errors.append(abs(batch["rewards"][:, step_index - 1, None] - targets))
    assert np.mean(model_errors) < 0.6 * np.mean(baseline_errors)


def test_rollouts_branch_from_one_state_and_have_causal_gradients(model, batch):
    state = model.start(batch["frames"][:, :1], proprio=batch["proprio"][:, :1])
    actions = torch.tensor(batch["actions"][:, :HORIZON] / 2, requires_grad=True)
    future = model.rollout(state, actions)
    assert not torch.equal(model.rollout(state, -actions).slots, future.slots)
    assert torch.equal(model.rollout(state, actions).slots, future.slots)
    future.reward[:, 3].sum().backward()
    assert actions.grad[:, :4].abs().sum() > 0
    assert not actions.grad[:, 4:].any()
