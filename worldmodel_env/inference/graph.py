"""Builds an ONNX graph from torch tensors."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor

OPSET_VERSION = 20
IR_VERSION = 9

type Operand = str | Tensor | float | Sequence[int] | None
"""A value name, a tensor, a float32 constant, an int64 vector constant, or an omitted input."""


class Value(NamedTuple):
    """A named tensor in the graph."""

    name: str
    shape: tuple[int, ...]


class Node(NamedTuple):
    """An ONNX operator with one output."""

    op_type: str
    input_names: list[str]
    attributes: dict[str, Any]


class GraphBuilder:
    """An ONNX graph under construction, with a mapping from torch storages to its values.

    A tensor is traced if its storage is bound to a value. Every other tensor is a constant.
    View operations are not traced: when a view is used, the nodes that produce it are derived
    from its strides, so any chain of views costs only a few nodes.
    """

    def __init__(self) -> None:
        self._nodes: dict[str, Node] = {}
        self._constants: dict[str, np.ndarray] = {}
        self._names_by_content: dict[Hashable, str] = {}
        # The reference to the tensor prevents the reuse of its address.
        self._bindings: dict[int, tuple[Value, Tensor]] = {}

    def bind_tensor(self, tensor: Tensor, name: str) -> None:
        """Bind `tensor`, which must be contiguous and fill its storage, to the value `name`."""
        if tensor.numel():
            value = Value(name, tuple(tensor.shape))
            self._bindings[_get_storage_address(tensor)] = (value, tensor)

    def is_traced(self, tensor: Tensor) -> bool:
        """Return whether `tensor` depends on the graph's inputs."""
        return tensor.numel() > 0 and _get_storage_address(tensor) in self._bindings

    def is_node_output(self, name: str) -> bool:
        """Return whether `name` is the output of a node, as opposed to an input or a constant."""
        return name in self._nodes

    def add_node(self, op_type: str, *operands: Operand, **attributes: Any) -> str:
        """Add an ONNX node, unless an identical node exists, and return the name of its output."""
        input_names = [self.resolve_name(operand) for operand in operands]
        key = (op_type, *input_names, repr(attributes))
        if key not in self._names_by_content:
            name = f"node_{len(self._nodes)}"
            self._names_by_content[key] = name
            self._nodes[name] = Node(op_type, input_names, attributes)
        return self._names_by_content[key]

    def resolve_name(self, operand: Operand) -> str:
        """Return the value name of `operand`, adding the constant or the nodes that it requires."""
        if operand is None:
            return ""
        if isinstance(operand, str):
            return operand
        if not isinstance(operand, Tensor):
            dtype = np.int64 if isinstance(operand, list | tuple) else np.float32
            return self._add_constant(np.array(operand, dtype))
        if self.is_traced(operand):
            return self._add_view(operand)
        return self._add_constant(operand.detach().numpy())

    def build_model(self, inputs: dict[str, Tensor], outputs: dict[str, Tensor]) -> onnx.ModelProto:
        """Build the ONNX model, without the nodes and constants that no output depends on.

        Args:
            inputs: An example of each graph input, by value name.
            outputs: An example of each graph output, by value name.
        """
        live_names = set(outputs)
        for name, node in reversed(self._nodes.items()):
            if name in live_names:
                live_names.update(node.input_names)
        nodes = [
            helper.make_node(node.op_type, node.input_names, [name], **node.attributes)
            for name, node in self._nodes.items()
            if name in live_names
        ]
        initializers = [
            numpy_helper.from_array(array, name) for name, array in self._constants.items() if name in live_names
        ]
        graph = helper.make_graph(nodes, "step", _build_value_infos(inputs), _build_value_infos(outputs), initializers)
        opset = helper.make_opsetid("", OPSET_VERSION)
        return helper.make_model(graph, ir_version=IR_VERSION, opset_imports=[opset])

    def _add_constant(self, array: np.ndarray) -> str:
        key = (array.dtype, array.shape, array.tobytes())
        if key not in self._names_by_content:
            name = f"constant_{len(self._constants)}"
            self._names_by_content[key] = name
            self._constants[name] = array.copy()
        return self._names_by_content[key]

    def _add_view(self, view: Tensor) -> str:
        """Produce `view` from the value of its storage, by Slice, Transpose and Expand or by Gather."""
        base, base_tensor = self._bindings[_get_storage_address(view)]
        if view.is_contiguous() and view.numel() == base_tensor.numel():
            return self._add_reshape(base, view.shape).name

        # Applying the view to the storage indices shows which elements it selects.
        base_indices = np.arange(base_tensor.numel()).reshape(base.shape)
        view_indices = torch.from_numpy(base_indices).as_strided(view.shape, view.stride(), view.storage_offset())
        without_broadcast = tuple(slice(None) if stride else slice(1) for stride in view.stride())
        axis_order = get_memory_order(view)
        selected_indices = view_indices.numpy()[without_broadcast].transpose(axis_order)

        starts = np.array(np.unravel_index(selected_indices.flat[0], base.shape))
        ends = np.array(np.unravel_index(selected_indices.flat[-1], base.shape)) + 1
        slice_indices = base_indices[tuple(map(slice, starts, ends, strict=True))]
        if not np.array_equal(slice_indices.ravel(), selected_indices.ravel()):
            flat_base = self._add_reshape(base, [base_tensor.numel()])
            return self.add_node("Gather", flat_base.name, view_indices)

        value = base
        if slice_indices.shape != base.shape:
            name = self.add_node("Slice", base.name, starts.tolist(), ends.tolist())
            value = Value(name, slice_indices.shape)
        value = self._add_transpose(value, selected_indices.shape, axis_order)
        if value.shape == view.shape:
            return value.name
        return self.add_node("Expand", value.name, list(view.shape))

    def _add_transpose(self, value: Value, memory_shape: tuple[int, ...], axis_order: list[int]) -> Value:
        """Interpret `value` as an array of `memory_shape`, and undo the permutation `axis_order`."""
        permutation = invert_permutation(axis_order)
        shape = tuple(memory_shape[axis] for axis in permutation)
        # Moving only axes of size 1 is a reshape.
        nonsingleton_axes = [axis for axis in axis_order if shape[axis] > 1]
        if nonsingleton_axes == sorted(nonsingleton_axes):
            return self._add_reshape(value, shape)
        value = self._add_reshape(value, memory_shape)
        return Value(self.add_node("Transpose", value.name, perm=permutation), shape)

    def _add_reshape(self, value: Value, shape: Sequence[int]) -> Value:
        if value.shape == tuple(shape):
            return value
        return Value(self.add_node("Reshape", value.name, list(shape)), tuple(shape))


def get_memory_order(tensor: Tensor) -> list[int]:
    """Return the axes of `tensor` in order of decreasing stride."""
    axes = list(range(tensor.ndim))
    if tensor.is_contiguous():
        return axes
    strides = tensor.stride()
    return sorted(axes, key=lambda axis: -strides[axis])


def invert_permutation(permutation: list[int]) -> list[int]:
    """Return the axis order that undoes `permutation`."""
    return np.argsort(permutation).tolist()


def _get_storage_address(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr()


def _build_value_infos(examples: dict[str, Tensor]) -> list[onnx.ValueInfoProto]:
    value_infos = []
    for name, example in examples.items():
        element_type = helper.np_dtype_to_tensor_dtype(example.numpy().dtype)
        value_infos.append(helper.make_tensor_value_info(name, element_type, example.shape))
    return value_infos
