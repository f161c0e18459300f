"""Converts the torch functions that a model step calls to ONNX nodes.

A converter takes the graph and the arguments of the torch function, under torch's keyword names,
and returns the name of the resulting value.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from onnx import TensorProto
from torch import Tensor

from worldmodel_env.inference.graph import GraphBuilder

MAX_SMALL_TENSOR_SIZE = 1000
"""Up to this number of elements, the overhead of a node exceeds its arithmetic."""

type Converter = Callable[..., str]


def _convert_directly(op_type: str, graph: GraphBuilder, *tensors: Tensor) -> str:
    return graph.add_node(op_type, *tensors)


def _convert_arithmetic(
    op_type: str, graph: GraphBuilder, tensor: Tensor, other: Any, *, is_reflected: bool = False
) -> str:
    is_scalar = not isinstance(other, Tensor)
    if op_type == "Mul" and is_scalar and other == 1:
        return graph.resolve_name(tensor)
    if is_scalar or not graph.is_traced(other):
        # ONNX has no type promotion.
        other = torch.as_tensor(other, dtype=tensor.dtype)
    if is_reflected:
        return graph.add_node(op_type, other, tensor)
    return graph.add_node(op_type, tensor, other)


def _convert_relu(graph: GraphBuilder, tensor: Tensor, inplace: bool) -> str:
    return graph.add_node("Relu", tensor)


def _convert_silu(graph: GraphBuilder, tensor: Tensor, inplace: bool) -> str:
    return graph.add_node("Mul", tensor, graph.add_node("Sigmoid", tensor))


def _convert_square(graph: GraphBuilder, tensor: Tensor) -> str:
    return graph.add_node("Mul", tensor, tensor)


def _convert_clamp(graph: GraphBuilder, tensor: Tensor, min: float | None = None, max: float | None = None) -> str:
    return graph.add_node("Clip", tensor, min, max)


def _convert_cast(element_type: int, graph: GraphBuilder, tensor: Tensor) -> str:
    return graph.add_node("Cast", tensor, to=element_type)


def _convert_one_hot(graph: GraphBuilder, tensor: Tensor, num_classes: int) -> str:
    return graph.add_node("Gather", torch.eye(num_classes, dtype=torch.long), tensor)


def _convert_addmm(graph: GraphBuilder, bias: Tensor, left: Tensor, right: Tensor) -> str:
    return graph.add_node("Gemm", left, right, bias)


def _convert_baddbmm(graph: GraphBuilder, bias: Tensor, left: Tensor, right: Tensor) -> str:
    return graph.add_node("Add", graph.add_node("MatMul", left, right), bias)


def _convert_cat(graph: GraphBuilder, tensors: Sequence[Tensor], dim: int = 0) -> str:
    nonempty_tensors = [tensor for tensor in tensors if tensor.numel()]
    return graph.add_node("Concat", *nonempty_tensors, axis=dim)


def _convert_stack(graph: GraphBuilder, tensors: Sequence[Tensor], dim: int = 0) -> str:
    return _convert_cat(graph, [tensor.unsqueeze(dim) for tensor in tensors], dim)


def _convert_pad(graph: GraphBuilder, tensor: Tensor, pad: Sequence[int], mode: str, value: float | None) -> str:
    # torch lists (start, end) pairs from the last axis. ONNX lists all starts, then all ends.
    axes = [-1 - index for index in range(len(pad) // 2)]
    return graph.add_node("Pad", tensor, [*pad[::2], *pad[1::2]], value, axes, mode=mode)


def _convert_sum(graph: GraphBuilder, tensor: Tensor, dim: int, keepdim: bool = False) -> str:
    if _is_native_reduction_fast(tensor, dim):
        return graph.add_node("ReduceSum", tensor, [dim], keepdims=1 if keepdim else 0)
    # A matrix product with a row of ones is several times faster than ReduceSum.
    axis = dim % tensor.ndim
    leading_shape = tensor.shape[:axis]
    trailing_shape = tensor.shape[axis + 1 :]
    axis_size = tensor.shape[axis]
    matrices = _add_reshape(graph, tensor, leading_shape.numel(), axis_size, -1)
    sums = graph.add_node("MatMul", torch.ones(1, axis_size), matrices)
    reduced_shape = [1] if keepdim else []
    return graph.add_node("Reshape", sums, [*leading_shape, *reduced_shape, *trailing_shape])


def _convert_softmax(graph: GraphBuilder, tensor: Tensor, dim: int) -> str:
    if _is_native_reduction_fast(tensor, dim):
        return graph.add_node("Softmax", tensor, axis=dim)
    # ONNX Runtime's Softmax would transpose the axis to the end and then process short rows.
    maximum = graph.add_node("ReduceMax", tensor, [dim])
    exponentials = graph.add_node("Exp", graph.add_node("Sub", tensor, maximum))
    return graph.add_node("Div", exponentials, graph.add_node("ReduceSum", exponentials, [dim]))


def _convert_attention(graph: GraphBuilder, query: Tensor, key: Tensor, value: Tensor) -> str:
    scale = query.shape[-1] ** -0.5
    logits = graph.add_node("Mul", graph.add_node("MatMul", query, key.mT), scale)
    return graph.add_node("MatMul", graph.add_node("Softmax", logits, axis=-1), value)


def _convert_linear(graph: GraphBuilder, tensor: Tensor, weight: Tensor, bias: Tensor | None = None) -> str:
    matrix = _add_reshape(graph, tensor, -1, tensor.shape[-1])
    output = graph.add_node("Gemm", matrix, weight.T, bias)
    if tensor.ndim == 2:
        return output
    return graph.add_node("Reshape", output, [*tensor.shape[:-1], len(weight)])


def _convert_layer_norm(
    graph: GraphBuilder, tensor: Tensor, normalized_shape: Sequence[int], weight: Tensor, bias: Tensor, eps: float
) -> str:
    return graph.add_node("LayerNormalization", tensor, weight, bias, axis=-len(normalized_shape), epsilon=eps)


def _is_native_reduction_fast(tensor: Tensor, dim: int) -> bool:
    return tensor.numel() <= MAX_SMALL_TENSOR_SIZE or dim in (-1, tensor.ndim - 1)


def _add_reshape(graph: GraphBuilder, tensor: Tensor, *shape: int) -> str:
    try:
        # A view merges with the views that precede it, which can save a node.
        view = tensor.view(shape)
    except RuntimeError:  # The strides are incompatible with `shape`.
        return graph.add_node("Reshape", tensor, list(shape))
    return graph.resolve_name(view)


COPY_FUNCTIONS = frozenset({"reshape", "flatten", "contiguous", "clone"})
"""Functions that preserve the order of the elements, and so convert to a Reshape."""

CONVERTERS: dict[str, Converter] = {
    "add": partial(_convert_arithmetic, "Add"),
    "sub": partial(_convert_arithmetic, "Sub"),
    "rsub": partial(_convert_arithmetic, "Sub", is_reflected=True),
    "mul": partial(_convert_arithmetic, "Mul"),
    "div": partial(_convert_arithmetic, "Div"),
    "remainder": partial(_convert_arithmetic, "Mod"),
    "maximum": partial(_convert_directly, "Max"),
    "matmul": partial(_convert_directly, "MatMul"),
    "exp": partial(_convert_directly, "Exp"),
    "sqrt": partial(_convert_directly, "Sqrt"),
    "sigmoid": partial(_convert_directly, "Sigmoid"),
    "getitem": partial(_convert_directly, "Gather"),
    "float": partial(_convert_cast, TensorProto.FLOAT),
    "long": partial(_convert_cast, TensorProto.INT64),
    "relu": _convert_relu,
    "silu": _convert_silu,
    "square": _convert_square,
    "clamp": _convert_clamp,
    "one_hot": _convert_one_hot,
    "addmm": _convert_addmm,
    "baddbmm": _convert_baddbmm,
    "cat": _convert_cat,
    "stack": _convert_stack,
    "pad": _convert_pad,
    "sum": _convert_sum,
    "softmax": _convert_softmax,
    "scaled_dot_product_attention": _convert_attention,
    "linear": _convert_linear,
    "layer_norm": _convert_layer_norm,
}
"""The converter of each torch function, by its name without surrounding underscores."""
