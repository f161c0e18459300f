import numpy as np
import pytest

from worldmodel import arguments
from worldmodel_env import worlds
from worldmodel_env.errors import UserError


def test_evaluation_seed_equals_that_of_worlds():
    assert arguments.EVALUATION_SEED == worlds.EVALUATION_SEED


@pytest.mark.parametrize("value", [0, -1, 1.0, True, "1"])
def test_check_positive_names_argument_and_value(value):
    with pytest.raises(UserError, match=f"workers is {value!r}"):
        arguments.check_positive(steps=None, episodes=np.int64(1), workers=value)


def test_check_choice_rejects_unhashable_value():
    with pytest.raises(UserError, match="Choose one of ppo, sac"):
        arguments.check_choice("algo", ["ppo"], {"ppo": 0, "sac": 1})


def test_seed_range_has_one_seed_per_episode():
    assert list(arguments.create_seed_range(first_seed=7, num_episodes=3)) == [7, 8, 9]
