"""Bounds the memory that the metadata of an untrusted model can allocate."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from worldmodel_env.errors import UserError

TENSOR_FACTORIES = (torch.empty, torch.zeros, torch.ones, torch.randn)


class AllocationLimit(TorchFunctionMode):
    """A context in which tensor factories raise UserError before their total size exceeds a limit.

    Args:
        max_elements: The limit on the total number of tensor elements.
    """

    def __init__(self, max_elements: int) -> None:
        super().__init__()
        self.max_elements = max_elements
        self.num_elements = 0

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func in TENSOR_FACTORIES:
            self.num_elements += math.prod(_get_requested_shape(args, kwargs))
            if self.num_elements > self.max_elements:
                raise UserError(f"its sizes require more values than the limit of {self.max_elements}")
        return func(*args, **kwargs)


def _get_requested_shape(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Return the shape from `factory(2, 3)`, `factory((2, 3))` or `factory(size=(2, 3))`."""
    if not args:
        return kwargs["size"]
    return args[0] if isinstance(args[0], tuple | list) else args
