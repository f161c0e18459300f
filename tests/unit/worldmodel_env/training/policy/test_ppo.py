import math

import pytest
import torch

from worldmodel_env.training.policy.ppo import compute_ppo_loss


def compute_policy_loss_and_gradient(log_ratio, advantage):
    old_log_prob = torch.tensor([-1.5])
    log_prob = (old_log_prob + log_ratio).requires_grad_()
    loss = compute_ppo_loss(log_prob, old_log_prob, torch.tensor([advantage]), torch.zeros(1), torch.zeros(1))
    loss.backward()
    return loss.item(), log_prob.grad.item()


@pytest.mark.parametrize(
    ("ratio", "advantage"), [(1.0, 2.0), (1.0, -2.0), (1.1, 2.0), (0.9, -2.0), (0.5, 2.0), (1.5, -2.0)]
)
def test_unclipped_gradient_moves_the_probability_in_the_direction_of_the_advantage(ratio, advantage):
    loss, gradient = compute_policy_loss_and_gradient(math.log(ratio), advantage)
    assert loss == pytest.approx(-ratio * advantage)
    assert gradient == pytest.approx(-ratio * advantage)


@pytest.mark.parametrize(("ratio", "advantage", "clipped_ratio"), [(1.5, 2.0, 1.2), (0.5, -2.0, 0.8)])
def test_improvement_beyond_the_clip_range_has_no_gradient(ratio, advantage, clipped_ratio):
    loss, gradient = compute_policy_loss_and_gradient(math.log(ratio), advantage)
    assert loss == pytest.approx(-clipped_ratio * advantage)
    assert gradient == 0


@pytest.mark.parametrize("advantage", [1.0, -1.0])
def test_extreme_ratio_does_not_overflow(advantage):
    loss, gradient = compute_policy_loss_and_gradient(1000.0, advantage)
    assert math.isfinite(loss)
    assert math.isfinite(gradient)


def test_value_gradient_points_away_from_the_returns():
    values = torch.tensor([1.0, -2.0], requires_grad=True)
    zeros = torch.zeros(2)
    losses = compute_ppo_loss(zeros, zeros, zeros, values, returns=torch.tensor([0.5, 1.0]))
    losses.sum().backward()
    assert losses.tolist() == [0.25, 9.0]
    assert values.grad.tolist() == [1.0, -6.0]
