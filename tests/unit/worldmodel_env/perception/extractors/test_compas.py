import torch

from worldmodel_env.training.optimization import fork_seeded_rng
from worldmodel_env.training.presets import PAPER


def test_autoregressive_extractor_attends_to_output_slots_after_the_first_window():
    with fork_seeded_rng(0):
        extractor = PAPER.architecture.perception.extractor.build(num_channels=5, grid_size=4)
        features = torch.randn(1, 6, 16, 5)
    layer_inputs = []
    extractor.temporal_layers[0].register_forward_pre_hook(lambda _, args: layer_inputs.append(args[0].transpose(1, 2)))
    slots = extractor(features).slots
    assert not torch.allclose(layer_inputs[0][:, :3], slots[:, :3])
    assert torch.equal(layer_inputs[1][:, :3], slots[:, 1:4])
    assert torch.equal(layer_inputs[2][:, :3], slots[:, 2:5])
