"""The skip marker and the tolerances of the GPU tests."""

import pytest
import torch

requires_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="Requires a CUDA device.")


def assert_close_across_devices(actual, expected, **options):
    """Compare tensors with a tolerance that allows for different CPU and GPU kernels."""
    torch.testing.assert_close(actual, expected, atol=5e-3, rtol=5e-3, check_device=False, **options)
