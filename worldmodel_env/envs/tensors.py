"""Tensors that Gymnasium's vector wrappers, which compute with numpy, accept."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only


class NumpyCompatibleTensor(Tensor):
    """A tensor that numpy functions read as an array on the CPU. Torch functions preserve the subclass."""

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.numpy(force=True), dtype, copy=copy)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        return _call_with_arrays(getattr(ufunc, method), args, kwargs)

    def __array_function__(self, function: Callable[..., Any], types: Any, args: Any, kwargs: Any) -> Any:
        return _call_with_arrays(function, args, kwargs)

    def __setitem__(self, index: Any, value: Any) -> None:
        super().__setitem__(index, torch.as_tensor(value, dtype=self.dtype, device=self.device))

    def __rsub__(self, other: Any) -> Tensor:
        """Allow `1 - terminated`, which numpy accepts for booleans and torch does not."""
        values = self.long() if self.dtype == torch.bool else self
        return Tensor.__rsub__(values, other)

    def __deepcopy__(self, memo: Any) -> Tensor:
        return self.clone()

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.as_subclass(Tensor).__reduce_ex__(protocol)


def _call_with_arrays(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    args, kwargs = tree_map_only(Tensor, lambda tensor: tensor.numpy(force=True), (args, kwargs))
    return function(*args, **kwargs)
