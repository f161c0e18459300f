import numpy as np
import pytest

from collectors.simulators.causalworld.interventions import resolve_interventions
from worldmodel_env.errors import UserError


def test_sampled_values_and_their_order_do_not_depend_on_the_order_of_the_names():
    values = resolve_interventions(["colour", "size"], np.random.default_rng(0))
    assert list(values) == ["size", "colour"]
    assert resolve_interventions(["size", "colour"], np.random.default_rng(0)) == values


def test_given_value_is_kept_and_none_is_sampled():
    values = resolve_interventions({"mass": 2, "friction": None}, np.random.default_rng(0))
    assert values["mass"] == 2.0
    assert 0.3 <= values["friction"] <= 0.6


@pytest.mark.parametrize(
    ("interventions", "message"),
    [
        ("gravity", "no intervention 'gravity'"),
        ({"mass": "heavy"}, "mass is 'heavy'"),
        ({"size": float("nan")}, "size is nan"),
        ({"colour": (1, 0)}, "3 numbers"),
    ],
)
def test_invalid_intervention_is_rejected(interventions, message):
    with pytest.raises(UserError, match=message):
        resolve_interventions(interventions, np.random.default_rng(0))
