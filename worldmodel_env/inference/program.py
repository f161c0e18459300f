"""A traced function in an ONNX Runtime session."""

from collections.abc import Callable, Sequence

import numpy as np
import onnx
import onnxruntime
import torch
from torch import Tensor

from worldmodel_env.inference.graph import GraphBuilder, get_memory_order, invert_permutation
from worldmodel_env.inference.tracer import Tracer

ERROR_LOG_LEVEL = 3


class Program:
    """Evaluates a torch function on numpy arrays of fixed shapes, with a copy of its weights.

    Each output keeps the memory layout that torch gives it, and an input of the same shape uses
    that layout too. A recurrent state that is fed back is therefore never copied by a transpose.

    Args:
        function: Maps tensors to a sequence of tensors, without branching on their values.
        example_inputs: Arrays with the shapes and dtypes of the inputs of every later call.

    Raises:
        NotImplementedError: `function` cannot be traced.
    """

    @torch.inference_mode(False)
    @torch.no_grad()
    def __init__(self, function: Callable[..., Sequence[Tensor]], example_inputs: Sequence[np.ndarray]) -> None:
        examples = [torch.tensor(array) for array in example_inputs]
        axis_orders = {result.shape: get_memory_order(result) for result in function(*examples)}
        self._input_permutations = [axis_orders.get(tensor.shape, list(range(tensor.ndim))) for tensor in examples]

        graph = GraphBuilder()
        inputs = {}
        arguments = []
        for index, (example, permutation) in enumerate(zip(examples, self._input_permutations, strict=True)):
            name = f"input_{index}"
            inputs[name] = example.permute(permutation).clone(memory_format=torch.contiguous_format)
            graph.bind_tensor(inputs[name], name)
            arguments.append(inputs[name].permute(invert_permutation(permutation)))
        with Tracer(graph):
            results = function(*arguments)
        outputs = _name_outputs(graph, [result.permute(axis_orders[result.shape]) for result in results])

        self._output_permutations = [invert_permutation(axis_orders[result.shape]) for result in results]
        self._input_names = list(inputs)
        self._output_names = list(outputs)
        self._session = _create_session(graph.build_model(inputs, outputs))

    def __call__(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Return the function's results for `inputs`, which must match the example inputs."""
        permuted_inputs = map(np.ndarray.transpose, inputs, self._input_permutations, strict=True)
        input_feed = dict(zip(self._input_names, permuted_inputs, strict=True))
        outputs = self._session.run(self._output_names, input_feed)
        return list(map(np.ndarray.transpose, outputs, self._output_permutations, strict=True))


def _name_outputs(graph: GraphBuilder, results: list[Tensor]) -> dict[str, Tensor]:
    """Return `results` by value name. Each graph output must be the output of a distinct node."""
    outputs: dict[str, Tensor] = {}
    for result in results:
        name = graph.resolve_name(result)
        while name in outputs or not graph.is_node_output(name):
            name = graph.add_node("Identity", name)
        outputs[name] = result
    return outputs


def _create_session(model: onnx.ModelProto) -> onnxruntime.InferenceSession:
    # ORT_DISABLE_TELEMETRY has no effect if onnxruntime was imported before this package.
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # The backend runs chunks of the batch in parallel instead.
    options.intra_op_num_threads = 1
    options.log_severity_level = ERROR_LOG_LEVEL
    return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
