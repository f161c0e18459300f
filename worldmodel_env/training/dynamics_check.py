"""Checks a custom Dynamics class with one step, so that its errors appear before the long training stages."""

from collections.abc import Sequence

import torch
from torch import Tensor

from worldmodel_env.dynamics import Dynamics, Sizes
from worldmodel_env.errors import UserError
from worldmodel_env.random_state import preserve_global_rng_state

BATCH_SIZE = 7


def check_dynamics_class(
    dynamics_class: type[Dynamics], candidate_sizes: Sequence[Sizes], device: torch.device
) -> None:
    """Construct the class and run one step, without advancing the global generators.

    Args:
        dynamics_class: The class to check.
        candidate_sizes: The sizes that the model can have. The check passes if the class supports any of them.
            Otherwise the error for the first is raised, which can be any exception from the class's own code.
        device: The training device.

    Raises:
        UserError: `step` does not return a pair whose first element has the shape of the input slots.
    """
    errors = []
    for sizes in candidate_sizes:
        try:
            with preserve_global_rng_state():
                _check_step(dynamics_class, sizes, device)
        except Exception as error:
            errors.append(error)
        else:
            return
    raise errors[0]


def _check_step(dynamics_class: type[Dynamics], sizes: Sizes, device: torch.device) -> None:
    dynamics = dynamics_class(sizes).requires_grad_(False).to(device)
    slots = torch.randn(BATCH_SIZE, sizes.slots, sizes.dim).to(device)
    action = slots.new_zeros(BATCH_SIZE, sizes.action)
    action[:, 0] = 1  # Valid both as a scaled Box action and as a one-hot choice.
    result = dynamics.step(slots, action, dynamics.blank(slots))

    method_name = f"{dynamics_class.__qualname__}.step"
    if not isinstance(result, Sequence) or len(result) != 2:
        raise UserError(f"{method_name} must return the pair (slots, memory), got {type(result).__name__}.")
    next_slots = result[0]
    if not isinstance(next_slots, Tensor):
        raise UserError(f"{method_name} must return slots as a Tensor, got {type(next_slots).__name__}.")
    if next_slots.shape != slots.shape:
        raise UserError(
            f"{method_name} must return slots with its input's (batch, slots, dim) shape {tuple(slots.shape)}, "
            f"got {tuple(next_slots.shape)}."
        )
