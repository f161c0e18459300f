import pytest
import torch

from worldmodel_env.checkpoints.limits import AllocationLimit
from worldmodel_env.errors import UserError


def test_limit_applies_to_total_of_all_factory_calls():
    with AllocationLimit(max_elements=18):
        torch.zeros(2, 3)
        torch.ones((2, 3))
        torch.empty(size=(2, 3))
        with pytest.raises(UserError, match="limit of 18"):
            torch.randn(1)
