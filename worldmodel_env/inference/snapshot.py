"""Detects changes to the members of a model that its step function reads."""

import operator
from collections.abc import Iterator
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn

from worldmodel_env.model import WorldModel

NUMPY_DTYPES = frozenset({torch.float16, torch.float32, torch.float64, torch.int64, torch.bool})


class ModelSnapshot:
    """Copy of the weights, submodules, hooks and attributes that `WorldModel.step` depends on.

    Weights are compared by value, because edits through `.data` and fused optimizers do not
    increment a tensor's version counter. Every env reset and planner action runs the comparison.
    """

    def __init__(self, model: WorldModel) -> None:
        self._containers = list(_iterate_containers(model))
        self._container_sizes = list(map(len, self._containers))
        self._members = list(self._iterate_members())
        self._tensor_copies = [_TensorCopy(member) for member in self._members if isinstance(member, Tensor)]

    def is_current(self) -> bool:
        """Return whether the model is unchanged since the snapshot was taken."""
        return (
            list(map(len, self._containers)) == self._container_sizes
            and all(map(operator.is_, self._iterate_members(), self._members, strict=True))
            and all(map(_TensorCopy.is_current, self._tensor_copies))
        )

    def _iterate_members(self) -> Iterator[Any]:
        return chain.from_iterable(map(dict.values, self._containers))


class _TensorCopy:
    """A tensor and a copy of its contents."""

    def __init__(self, tensor: Tensor) -> None:
        self._tensor = tensor
        self._metadata = _get_metadata(tensor)
        # Comparing bytes is several times faster than `torch.equal` on a CPU.
        is_numpy_compatible = tensor.is_cpu and tensor.dtype in NUMPY_DTYPES
        self._contents = _read_bytes(tensor) if is_numpy_compatible else tensor.detach().clone()

    def is_current(self) -> bool:
        if _get_metadata(self._tensor) != self._metadata:
            return False
        if isinstance(self._contents, bytes):
            return _read_bytes(self._tensor) == self._contents
        return torch.equal(self._tensor, self._contents)


def _get_metadata(tensor: Tensor) -> tuple[torch.device, torch.dtype, torch.Size]:
    return tensor.device, tensor.dtype, tensor.shape


def _read_bytes(tensor: Tensor) -> bytes:
    return tensor.numpy(force=True).tobytes()


def _iterate_containers(model: WorldModel) -> Iterator[dict[Any, Any]]:
    """Yield the dicts in which torch stores the members of each module that a step calls."""
    roots = nn.ModuleList([model.dynamics, model.outcome, model.uncertainty, model.action_codec])
    for module in (model, *roots.modules()):
        yield vars(module)
        yield from (module._parameters, module._buffers, module._modules)
        yield from (module._forward_hooks, module._forward_pre_hooks)
