import torch
from torch import nn

from worldmodel_env.networks import build_mlp, init_zeros


def test_mlp_has_no_activation_after_last_layer():
    mlp = build_mlp(3, 5, 2)
    assert [type(layer) for layer in mlp] == [nn.Linear, nn.SiLU, nn.Linear]
    assert mlp(torch.zeros(4, 3)).shape == (4, 2)


def test_init_zeros_clears_weight_and_bias():
    assert init_zeros(nn.Linear(3, 2))(torch.ones(3)).tolist() == [0, 0]
