import copy

import pytest
import torch

from worldmodel_env.inference.snapshot import ModelSnapshot

UPDATES = {
    "element": lambda layer: layer.weight.data[-1, -1].add_(0.1),
    "storage": lambda layer: setattr(layer.bias, "data", layer.bias.data + 1),
    "shape": lambda layer: setattr(layer.bias, "data", layer.bias.data[None]),
    "attribute": lambda layer: layer.train(not layer.training),
    "hook": lambda layer: layer.register_forward_pre_hook(lambda module, inputs: None),
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("name", UPDATES)
def test_snapshot_detects_update(model, name, dtype):
    model = copy.deepcopy(model)
    layer = model.dynamics.blocks[0].attention_output.to(dtype)
    snapshot = ModelSnapshot(model)
    assert snapshot.is_current()
    UPDATES[name](layer)
    assert not snapshot.is_current()


def test_snapshot_detects_dtype_change(model):
    model = copy.deepcopy(model)
    snapshot = ModelSnapshot(model)
    model.dynamics.bfloat16()
    assert not snapshot.is_current()
