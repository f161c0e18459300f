"""Traces one call of a torch function into an ONNX graph.

`torch.onnx.export` would delay an env's first step by seconds. This tracer is fast because it
supports only fixed shapes and the operators of the built-in modules.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from torch import Tensor
from torch.overrides import TorchFunctionMode

from worldmodel_env.inference.graph import GraphBuilder
from worldmodel_env.inference.operators import CONVERTERS, COPY_FUNCTIONS

METADATA_FUNCTIONS = frozenset({"get", "len", "dim", "size"})
"""Functions whose results do not depend on element values. "get" is a property such as `shape`."""


class Tracer(TorchFunctionMode):
    """Adds nodes to `graph` for each torch call in its context that reads a traced tensor.

    Raises:
        NotImplementedError: A call has no converter, modifies a traced tensor in place, or
            converts one to a Python value.
    """

    def __init__(self, graph: GraphBuilder) -> None:
        super().__init__()
        self.graph = graph

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        input_tensors = _iterate_tensors([*args, *kwargs.values()])
        traced_inputs = [tensor for tensor in input_tensors if self.graph.is_traced(tensor)]
        versions = [tensor._version for tensor in traced_inputs]
        result = func(*args, **kwargs)
        if not traced_inputs:
            return result

        name = func.__name__.strip("_")
        if result is None or versions != [tensor._version for tensor in traced_inputs]:
            raise NotImplementedError(f"{name} cannot be traced, because it modifies a tensor in place.")
        if self._is_view_or_metadata(name, result):
            return result
        if name not in CONVERTERS and name not in COPY_FUNCTIONS:
            raise NotImplementedError(f"{name} cannot be traced. Add a converter for it to CONVERTERS.")

        # ONNX values are contiguous, whereas torch may keep the memory layout of an input.
        result = result.new_empty(result.shape).copy_(result)
        if name in COPY_FUNCTIONS:
            value_name = self.graph.add_node("Reshape", args[0], list(result.shape))
        else:
            value_name = CONVERTERS[name](self.graph, *args, **kwargs)
        self.graph.bind_tensor(result, value_name)
        return result

    def _is_view_or_metadata(self, function_name: str, result: Any) -> bool:
        output_tensors = list(_iterate_tensors([result]))
        if not output_tensors:
            return function_name in METADATA_FUNCTIONS
        return all(self.graph.is_traced(tensor) or tensor.numel() == 0 for tensor in output_tensors)


def _iterate_tensors(values: Iterable[Any]) -> Iterator[Tensor]:
    """Yield the tensors in `values` and in its nested lists and tuples."""
    for value in values:
        if isinstance(value, Tensor):
            yield value
        elif isinstance(value, list | tuple):
            yield from _iterate_tensors(value)
