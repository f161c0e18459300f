import numpy as np
import pytest

from worldmodel_env.metrics.reliability import OpenLoopRollouts


@pytest.mark.parametrize(
    ("slot_errors", "copy_errors", "expected"),
    [
        pytest.param([0.01, 0.02, 0.03], [0.1, 0.2, 0.3], 3, id="accurate"),
        pytest.param([0.09999999, 0.19999998], [0.1, 0.2], 0, id="copy"),
        pytest.param([0.085, 0.17], [0.1, 0.2], 0, id="small margin"),
        pytest.param([0.1, 0.01, 0.01], [0.1, 0.5, 0.9], 0, id="first step equals baseline"),
        pytest.param([0.01, 0.2, 0.01], [0.1, 0.2, 0.3], 1, id="second step equals baseline"),
        pytest.param([0.1, 0.2, 0.3], [1, 1, 1], 2, id="large error"),
        pytest.param([0, 0], [1e-7, 1e-7], 0, id="static"),
        pytest.param([0.01, 0.01, 0.01], [0.5, 0, 0.5], 3, id="periodic"),
    ],
)
def test_slot_horizon_requires_margin_over_copy_baseline(slot_errors, copy_errors, expected):
    empty_rollouts = OpenLoopRollouts(**dict.fromkeys(OpenLoopRollouts._fields))
    rollouts = empty_rollouts._replace(slot_errors=np.array(slot_errors), copy_errors=np.array(copy_errors))
    assert rollouts.slot_horizon == expected
