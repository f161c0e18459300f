import copy

import numpy as np
import pytest
import torch

from worldmodel_env.inference import MAX_CHUNK_SIZE, get_backend


def scale_values(model, factor, values):
    return [factor * values]


def test_backend_is_reused_until_model_changes(model):
    model = copy.deepcopy(model)
    backend = get_backend(model)
    assert get_backend(model) is backend
    model.reward_mean.add_(1)
    assert get_backend(model) is not backend


@pytest.mark.parametrize("num_threads", [1, 2])
def test_chunked_batch_keeps_row_order(model, monkeypatch, num_threads):
    monkeypatch.setattr(torch, "get_num_threads", lambda: num_threads)
    values = np.arange(2 * MAX_CHUNK_SIZE + 2, dtype=np.float32)
    (output,) = get_backend(model).run(scale_values, (3,), [values])
    np.testing.assert_array_equal(output, 3 * values)


def test_each_constant_is_traced_separately(model):
    backend = get_backend(model)
    for factor in (2, 5):
        (output,) = backend.run(scale_values, (factor,), [np.ones(1, np.float32)])
        assert output.item() == factor
