"""Lambda returns, the value targets of policy training."""

import torch
from torch import Tensor


def compute_lambda_returns(
    rewards: Tensor,
    next_values: Tensor,
    termination_probabilities: Tensor,
    terminal_value: Tensor,
    discount: float,
    gae_lambda: float,
) -> Tensor:
    """Compute TD(lambda) returns. Gradients flow to all tensor arguments.

    Args:
        rewards: The reward of each step, shape (time, batch).
        next_values: The value estimate of the state after each step, shape (time, batch).
        termination_probabilities: The probability that each step ends the episode, shape (time, batch).
        terminal_value: The value of a terminal state, a scalar.
        discount: The discount factor, in [0, 1].
        gae_lambda: 0 gives one-step TD targets, and 1 gives Monte Carlo returns that bootstrap at the last step.

    Returns:
        The return from the state before each step, shape (time, batch).
    """
    reversed_returns = []
    lambda_return = next_values[-1]
    for step in reversed(range(len(rewards))):
        bootstrap = next_values[step].lerp(lambda_return, gae_lambda)
        bootstrap = bootstrap.lerp(terminal_value, termination_probabilities[step])
        lambda_return = rewards[step] + discount * bootstrap
        reversed_returns.append(lambda_return)
    return torch.stack(reversed_returns[::-1])
