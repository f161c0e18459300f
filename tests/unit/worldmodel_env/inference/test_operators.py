import numpy as np
import pytest
import torch
from torch.nn import functional

from worldmodel_env.inference.operators import MAX_SMALL_TENSOR_SIZE
from worldmodel_env.inference.program import Program

FUNCTIONS = {
    "sum of first axis": lambda values: values.sum(0),
    "sum of middle axis": lambda values: values.sum(-2, keepdim=True),
    "sum of last axis": lambda values: values.sum(2),
    "sum of transposed": lambda values: values.transpose(0, 2).sum(0),
    "softmax of first axis": lambda values: values.softmax(0),
    "softmax of last axis": lambda values: values.softmax(-1),
    "reflected subtraction": lambda values: 1 - values,
    "padding": lambda values: functional.pad(values, (1, 0, 0, 2), value=7.0),
    "one-sided clamp": lambda values: values.clamp(max=0.5),
    "attention": lambda values: functional.scaled_dot_product_attention(values, values, values),
}


# Reductions have a different implementation for large tensors.
@pytest.mark.parametrize("num_rows", [2, MAX_SMALL_TENSOR_SIZE])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_converter_matches_torch(name, num_rows):
    function = FUNCTIONS[name]
    example, values = np.random.default_rng(0).random((2, num_rows, 3, 4), np.float32)
    program = Program(lambda tensor: [function(tensor)], [example])
    expected = function(torch.from_numpy(values))
    torch.testing.assert_close(torch.from_numpy(program([values])[0]), expected, atol=1e-5, rtol=1e-4)
