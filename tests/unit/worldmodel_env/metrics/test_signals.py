import pytest
import torch

from support.commands import copy_with_card
from worldmodel_env.metrics.signals import Predictions, compute_continuation, score_rewards, score_terminations

NUM_STEPS = 200
NO_EVENT = torch.zeros(NUM_STEPS)
LAST_STEP_EVENT = torch.eye(NUM_STEPS)[-1]


def create_predictions(prediction, target):
    """Use the same values as rewards and as termination probabilities."""
    prediction = torch.as_tensor(prediction).float().expand(NUM_STEPS)
    return Predictions(prediction, target, prediction, target.bool(), compute_continuation(prediction))


def test_continuation_excludes_termination_at_the_current_step():
    assert compute_continuation(torch.tensor([0.5, 0.5, 1.0, 0.0])).tolist() == [1, 0.5, 0.25, 0]


@pytest.mark.parametrize(
    ("prediction", "target", "reward_range", "expected"),
    [
        (0.9 * LAST_STEP_EVENT, LAST_STEP_EVENT, (0, 1), "accurate"),
        (0.0, LAST_STEP_EVENT, (0, 1), "inaccurate"),
        (0.0, NO_EVENT, (0, 1), "untested"),
        (0.5, NO_EVENT, (0, 1), "inaccurate"),
        (1.0, NO_EVENT + 1, (1, 1), "accurate"),
        (1.0, NO_EVENT + 2, (1, 1), "inaccurate"),
    ],
)
def test_status_of_sparse_and_constant_rewards(model, prediction, target, reward_range, expected):
    model = copy_with_card(model, reward_range=reward_range)
    assert score_rewards(model, create_predictions(prediction, target), has_rewards=True).status == expected


@pytest.mark.parametrize(
    ("prediction", "target", "can_terminate", "expected"),
    [
        (0.9 * LAST_STEP_EVENT, LAST_STEP_EVENT, True, "accurate"),
        (0.001, LAST_STEP_EVENT, True, "inaccurate"),
        (0.0, LAST_STEP_EVENT, False, "inaccurate"),
        (0.01 + 0.9 * LAST_STEP_EVENT, LAST_STEP_EVENT, True, "inaccurate"),
        (0.01, NO_EVENT, True, "inaccurate"),
        (0.0, NO_EVENT, True, "untested"),
        (0.0, NO_EVENT, False, "absent"),
    ],
)
def test_status_of_missed_and_false_terminations(model, prediction, target, can_terminate, expected):
    model = copy_with_card(model, can_terminate=can_terminate)
    assert score_terminations(model, create_predictions(prediction, target)).status == expected
