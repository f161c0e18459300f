import pytest
import torch

from planners.icem import color_noise


def test_colored_noise_keeps_variance_and_is_correlated_in_time():
    white_noise = torch.randn(2000, 8, 1, generator=torch.Generator().manual_seed(0))
    noise = color_noise(white_noise, exponent=2.0)
    assert noise.var().item() == pytest.approx(1, abs=0.05)
    assert (noise[:, 1:] * noise[:, :-1]).mean() > 0.5
    torch.testing.assert_close(color_noise(white_noise, exponent=0.0), white_noise)
