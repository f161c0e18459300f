import random

import pytest
import torch

from worldmodel_env.dynamics import Dynamics, Sizes
from worldmodel_env.errors import UserError
from worldmodel_env.training.dynamics_check import check_dynamics_class

SIZES = Sizes(slots=4, dim=6, action=2)
DEVICE = torch.device("cpu")


def create_dynamics_class(step_function):
    class CustomDynamics(Dynamics):
        def step(self, slots, action, memory):
            return step_function(slots, memory)

    return CustomDynamics


@pytest.mark.parametrize(
    ("step_function", "message"),
    [
        (lambda slots, memory: (slots.flatten(1), memory), r"shape \(7, 4, 6\), got \(7, 24\)"),
        (lambda slots, memory: (slots.numpy(), memory), "got ndarray"),
        (lambda slots, memory: slots, r"\(slots, memory\), got Tensor"),
    ],
)
def test_invalid_step_result_is_rejected(step_function, message):
    with pytest.raises(UserError, match=rf"CustomDynamics\.step must return .*{message}"):
        check_dynamics_class(create_dynamics_class(step_function), [SIZES], DEVICE)


def test_class_needs_to_support_only_one_candidate_size():
    dynamics_class = create_dynamics_class(lambda slots, memory: (slots.view(-1, 3, 6), memory))
    check_dynamics_class(dynamics_class, [SIZES, Sizes(slots=3, dim=6, action=2)], DEVICE)
    with pytest.raises(RuntimeError, match="invalid for input"):
        check_dynamics_class(dynamics_class, [SIZES], DEVICE)


def test_check_preserves_the_global_generators():
    dynamics_class = create_dynamics_class(lambda slots, memory: (random.random() * torch.rand_like(slots), memory))
    torch_state = torch.get_rng_state()
    python_state = random.getstate()
    check_dynamics_class(dynamics_class, [SIZES], DEVICE)
    assert torch.equal(torch.get_rng_state(), torch_state)
    assert random.getstate() == python_state
