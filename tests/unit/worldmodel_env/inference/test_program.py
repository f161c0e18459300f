import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from worldmodel_env.inference.program import Program


@given(
    permutation=st.permutations(range(3)),
    start=st.integers(0, 2),
    stride=st.integers(1, 3),
    is_broadcast=st.booleans(),
)
def test_chained_views_match_torch(permutation, start, stride, is_broadcast):
    def apply_views(values):
        view = values.exp().view(3, 4, 5).permute(permutation)[start:, ::stride]
        view = view[:, None].expand(-1, 2, -1, -1) if is_broadcast else view[0]
        return [2 * view]

    values = np.linspace(0, 1, 60, dtype=np.float32).reshape(6, 10)
    program = Program(apply_views, [values])
    np.testing.assert_allclose(program([-values])[0], apply_views(torch.tensor(-values))[0], rtol=1e-5)


@pytest.mark.parametrize(
    "function",
    [
        pytest.param(lambda values: [values.cos()], id="no converter"),
        pytest.param(lambda values: [values.exp().add_(1)], id="in place"),
        pytest.param(lambda values: [values * values[0].item()], id="Python scalar"),
    ],
)
def test_untraceable_function_is_rejected(function):
    with pytest.raises(NotImplementedError, match="cannot be traced"):
        Program(function, [np.ones(3, np.float32)])


def test_outputs_may_be_inputs_duplicates_or_constants():
    def compute_outputs(values):
        return [values, 2 * values, 2 * values, torch.zeros(1)]

    program = Program(compute_outputs, [np.ones(1, np.float32)])
    outputs = program([np.full(1, 3, np.float32)])
    assert [output.item() for output in outputs] == [3, 6, 6, 0]
