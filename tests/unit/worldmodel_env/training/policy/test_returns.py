import pytest
import torch

from worldmodel_env.training.policy.returns import compute_lambda_returns

DISCOUNT = 0.9
TERMINAL_VALUE = -0.7


def compute_n_step_return(rewards, next_values, terminations, num_steps):
    total = 0.0
    weight = 1.0
    for step in range(num_steps):
        total += weight * (rewards[step] + DISCOUNT * terminations[step] * TERMINAL_VALUE)
        weight *= DISCOUNT * (1 - terminations[step])
    return total + weight * next_values[num_steps - 1]


def compute_reference_return(rewards, next_values, terminations, gae_lambda):
    """The definition: a geometric mixture of the n-step returns, whose remaining weight goes to the longest."""
    horizon = len(rewards)
    total = gae_lambda ** (horizon - 1) * compute_n_step_return(rewards, next_values, terminations, horizon)
    for num_steps in range(1, horizon):
        weight = (1 - gae_lambda) * gae_lambda ** (num_steps - 1)
        total += weight * compute_n_step_return(rewards, next_values, terminations, num_steps)
    return total


@pytest.mark.parametrize("gae_lambda", [0.0, 0.6, 1.0])
@pytest.mark.parametrize("horizon", [1, 6])
def test_returns_equal_the_mixture_of_n_step_returns(horizon, gae_lambda):
    generator = torch.Generator().manual_seed(0)
    rewards = torch.randn(horizon, 3, generator=generator)
    next_values = torch.randn(horizon, 3, generator=generator)
    terminations = torch.zeros(horizon, 3)
    terminations[horizon // 2, 1] = 1
    terminations[:, 2] = torch.rand(horizon, generator=generator)

    terminal_value = torch.tensor(TERMINAL_VALUE)
    returns = compute_lambda_returns(rewards, next_values, terminations, terminal_value, DISCOUNT, gae_lambda)

    assert returns.shape == (horizon, 3)
    for step in range(horizon):
        expected = compute_reference_return(rewards[step:], next_values[step:], terminations[step:], gae_lambda)
        torch.testing.assert_close(returns[step], expected)


def test_gradient_is_discounted_and_stops_at_a_termination():
    rewards = torch.ones(4, 1, requires_grad=True)
    terminations = torch.tensor([[0.0], [1.0], [0.0], [0.0]])
    returns = compute_lambda_returns(rewards, torch.ones(4, 1), terminations, torch.tensor(0.0), DISCOUNT, 1.0)
    returns[0, 0].backward()
    assert rewards.grad[:, 0].tolist() == pytest.approx([1, DISCOUNT, 0, 0])
