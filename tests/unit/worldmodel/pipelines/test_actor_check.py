import pytest

from support.commands import copy_with_card
from worldmodel.pipelines.actor_check import diagnose_actor


@pytest.mark.parametrize(
    ("actor_returns", "random_returns", "imagined_return", "is_failure", "expected_message"),
    [
        ([10, 11, 12], [1, 3, 2], 12, False, "is better than random"),
        ([0.001, 0.002, 0.001], [-5, -6, -5], 0.01, False, "is better than random"),
        ([1, 9, 5], [4, 3, 5], 5, True, "no better than random"),
        ([0, 0, 0], [0, 0, 0], 0, True, "no better than random"),
        ([-21, -20, -22], [-30, -31, -30], 0.4, True, "far apart"),
        ([100, 101, 102], [1, 3, 2], 20, True, "far apart"),
    ],
)
def test_actor_is_compared_with_random_policy_and_imagined_return(
    model, actor_returns, random_returns, imagined_return, is_failure, expected_message
):
    result = diagnose_actor(model, actor_returns, random_returns, imagined_return)
    assert result["failed"] is is_failure
    assert expected_message in result["verdict"][0]


def test_constant_reward_without_terminations_is_not_a_failure(model):
    result = diagnose_actor(copy_with_card(model, reward_range=(1, 1)), [32, 32], [32, 32], 32)
    assert not result["failed"]
    assert "nothing to learn" in result["verdict"][0]
