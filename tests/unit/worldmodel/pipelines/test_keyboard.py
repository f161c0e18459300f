import numpy as np
import pytest
from gymnasium import spaces

from worldmodel.pipelines.keyboard import create_key_bindings
from worldmodel_env.spaces import ActionSpec


@pytest.mark.parametrize(
    "space",
    [spaces.Box(-1, 3, (3, 4)), spaces.Discrete(3, start=-1), spaces.MultiDiscrete([3, 2]), spaces.MultiBinary(2)],
)
def test_key_bindings_give_distinct_valid_actions(space):
    bindings = create_key_bindings(ActionSpec.from_space(space))
    actions = [bindings.noop_action, *bindings.keys_to_action.values()]
    assert all(action in space for action in actions)
    assert len({np.asarray(action).tobytes() for action in actions}) >= 3


def test_simultaneous_keys_set_their_components_to_bounds():
    bindings = create_key_bindings(ActionSpec.from_space(spaces.Box(-1, 3, (3,))))
    np.testing.assert_array_equal(bindings.keys_to_action["q", "d"], [3, 1, -1])
