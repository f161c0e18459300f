import math

import pytest
import torch

from worldmodel_env.networks import compute_sinusoidal_encoding, compute_window_bias


def test_sinusoidal_encoding_has_geometric_frequencies():
    encoding = compute_sinusoidal_encoding(torch.tensor([3]), 4)
    expected = [math.sin(3), math.sin(0.03), math.cos(3), math.cos(0.03)]
    assert encoding[0].tolist() == pytest.approx(expected, abs=1e-6)


def test_sinusoidal_encoding_supports_odd_width():
    assert compute_sinusoidal_encoding(torch.arange(2), 5).shape == (2, 5)


def test_window_bias_masks_future_and_expired_keys():
    bias = compute_window_bias(torch.tensor([[10.0, 11.0]]), num_queries=2, num_keys=4)
    assert bias[0].tolist() == [[-math.inf, 11, 10, -math.inf], [-math.inf, -math.inf, 11, 10]]
