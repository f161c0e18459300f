import pytest
import torch

from worldmodel_env.model.returns import compute_discounted_return, compute_excess_uncertainty


def test_only_uncertainty_above_one_is_excess():
    assert compute_excess_uncertainty(torch.tensor([0.2, 1.0, 3.5])).tolist() == [0.0, 0.0, 2.5]


@pytest.mark.parametrize("has_terminal_value", [False, True])
def test_discounted_return_satisfies_bellman_recursion(has_terminal_value):
    generator = torch.Generator().manual_seed(0)
    rewards = torch.randn(5, 4, generator=generator)
    terminated = torch.rand(5, 4, generator=generator)
    terminal_value = torch.randn(5, generator=generator) if has_terminal_value else None
    discount = 0.8
    expected = terminal_value / (1 - discount) if has_terminal_value else torch.zeros(5)
    for step_index in reversed(range(4)):
        expected = rewards[:, step_index] + discount * (1 - terminated[:, step_index]) * expected
    torch.testing.assert_close(compute_discounted_return(rewards, terminated, discount, terminal_value), expected)
