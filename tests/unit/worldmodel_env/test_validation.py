from dataclasses import FrozenInstanceError, dataclass, replace

import numpy as np
import pytest

from worldmodel_env.errors import UserError
from worldmodel_env.validation import (
    MAX_DIMENSION,
    Dimension,
    PositiveFloat,
    PositiveInt,
    ProperFraction,
    check_attention_heads,
    check_dimensions,
    disable_constraints,
    validated_dataclass,
    validated_positional_dataclass,
)


@validated_dataclass
class LayerSettings:
    width: Dimension = 8
    num_heads: PositiveInt = 2
    learning_rate: PositiveFloat = 0.1
    dropout: ProperFraction = 0.0

    def __post_init__(self):
        check_attention_heads(self.width, self.num_heads)


@validated_positional_dataclass
class SamplerSettings:
    num_samples: PositiveInt = 1


@dataclass
class NetworkSettings:
    layer: LayerSettings


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"num_heads": 0}, "num_heads must be an integer of 1 or more, got 0"),
        ({"num_heads": True}, "num_heads must be an integer of 1 or more, got True"),
        ({"num_heads": 2.0}, "num_heads must be an integer of 1 or more, got 2.0"),
        ({"width": MAX_DIMENSION + 2}, f"width must be an integer from 1 to {MAX_DIMENSION}"),
        ({"learning_rate": float("inf")}, "learning_rate must be a finite number above 0, got inf"),
        ({"learning_rate": "0.1"}, "learning_rate must be a finite number above 0, got '0.1'"),
        ({"dropout": 1}, r"dropout must be a finite number in \[0, 1\), got 1"),
        ({"num_heads": 3}, "width must be a multiple of num_heads, got width=8 and num_heads=3"),
        ({"depth": 3}, "depth"),
    ],
)
def test_invalid_value_is_rejected_by_constructor_and_replace(changes, message):
    with pytest.raises(UserError, match=message):
        LayerSettings(**changes)
    with pytest.raises(UserError, match=message):
        replace(LayerSettings(), **changes)


def test_error_contains_only_constraint_messages():
    with pytest.raises(UserError) as error_info:
        LayerSettings(num_heads=0, learning_rate=0)
    assert str(error_info.value).splitlines() == [
        "num_heads must be an integer of 1 or more, got 0.",
        "learning_rate must be a finite number above 0, got 0.",
    ]


def test_numpy_scalars_are_accepted():
    assert LayerSettings(width=np.int64(4), dropout=np.float32(0.5)) == LayerSettings(width=4, dropout=0.5)


def test_settings_are_frozen():
    with pytest.raises(FrozenInstanceError):
        LayerSettings().width = 4


def test_only_positional_variant_accepts_positional_arguments():
    assert SamplerSettings(3).num_samples == 3
    with pytest.raises(UserError, match="positional"):
        LayerSettings(4)


def test_disable_constraints_skips_ranges_but_not_types():
    with disable_constraints():
        assert LayerSettings(num_heads=0).num_heads == 0
        with pytest.raises(UserError, match="num_heads"):
            LayerSettings(num_heads="many")
    with pytest.raises(UserError, match="num_heads"):
        LayerSettings(num_heads=0)


def test_check_dimensions_visits_nested_settings():
    check_dimensions(NetworkSettings(LayerSettings(width=MAX_DIMENSION)))
    with disable_constraints():
        settings = NetworkSettings(LayerSettings(width=10**6))
    with pytest.raises(UserError, match="width is 1000000"):
        check_dimensions(settings)
