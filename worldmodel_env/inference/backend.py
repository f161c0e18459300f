"""Runs batched functions of a model without gradients, through ONNX Runtime where the model allows it."""

import math
import operator
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from worldmodel_env.inference.snapshot import ModelSnapshot
from worldmodel_env.model import State, Transition, WorldModel

if TYPE_CHECKING:
    from worldmodel_env.inference.program import Program

MAX_CHUNK_SIZE = 1024
"""Maximum number of rows in one ONNX Runtime call. The intermediate values of larger batches exceed the CPU cache."""
MAX_CACHED_PROGRAMS = 16
"""Capacity of each backend's least-recently-used cache of traced programs."""

type Array = np.ndarray | Tensor
type BatchFunction = Callable[..., Sequence[Tensor]]

_BACKENDS: weakref.WeakKeyDictionary[WorldModel, InferenceBackend] = weakref.WeakKeyDictionary()


def get_backend(model: WorldModel) -> InferenceBackend:
    """Return a backend for the current weights of `model`.

    It returns the same object for as long as the model is unchanged.
    """
    backend = _BACKENDS.get(model)
    if backend is None or not backend.is_current():
        backend = InferenceBackend(model)
        _BACKENDS[model] = backend
    return backend


class InferenceBackend:
    """Evaluates functions of one model: in ONNX Runtime if it is traceable and on the CPU, else in torch.

    Traced programs hold copies of the weights, so call `get_backend` again after an update.
    """

    def __init__(self, model: WorldModel) -> None:
        self._get_model = weakref.ref(model)
        self._snapshot: ModelSnapshot | None = ModelSnapshot(model)
        self._is_traceable = model.dynamics.is_traceable and model.device.type == "cpu"
        self._programs: dict[tuple[Any, ...], Program] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """ONNX Runtime sessions cannot be copied, so a copy traces the copied model again."""
        return get_backend, (self.model,)

    @property
    def model(self) -> WorldModel:
        """The model, which the backend references weakly."""
        model = self._get_model()
        if model is None:
            raise ReferenceError("The model of this backend was garbage-collected. Keep a reference to it.")
        return model

    def is_current(self) -> bool:
        """Return whether every program of this backend holds the model's current weights."""
        return self._snapshot is not None and self._snapshot.is_current()

    def run(self, function: BatchFunction, constants: tuple[Any, ...], inputs: Sequence[Array]) -> Sequence[Array]:
        """Evaluate `function(model, *constants, *inputs)`.

        Args:
            function: Treats each row independently, samples no random numbers, and does not branch on tensor values.
            constants: Hashable arguments. Each combination is traced separately.
            inputs: Arrays of shape (batch, ...).

        Returns:
            Arrays of shape (batch, ...): numpy arrays from ONNX Runtime, or tensors on the model's device.
        """
        if not self._is_traceable:
            model = self.model
            with torch.no_grad():
                return function(model, *constants, *(torch.as_tensor(array, device=model.device) for array in inputs))
        arrays = list(map(to_numpy, inputs))
        batch_size = len(arrays[0])
        if batch_size <= MAX_CHUNK_SIZE:
            return self._get_program(function, constants, arrays)(arrays)
        return self._run_in_chunks(function, constants, arrays)

    def step(self, state: State, action: Tensor, noise_index: Tensor | None = None) -> Transition:
        """Evaluate `WorldModel.step` without gradients. Each new batch size is traced once.

        Args:
            state: The current state of each row.
            action: Encoded actions, shape (batch, action).
            noise_index: Random integers, shape (batch,). If None, the prediction is deterministic.
        """
        is_stochastic = noise_index is not None
        # A traced input must be an array, so a deterministic step passes an unused placeholder.
        inputs = [action, action if noise_index is None else noise_index, *state.tensors]
        scalars, *next_state = map(torch.as_tensor, self.run(_step_model, (is_stochastic,), inputs))
        return Transition(State.from_tensors(next_state), *scalars.unbind(1))

    def _run_in_chunks(
        self, function: BatchFunction, constants: tuple[Any, ...], arrays: list[np.ndarray]
    ) -> list[np.ndarray]:
        batch_size = len(arrays[0])
        num_chunks = math.ceil(batch_size / MAX_CHUNK_SIZE)
        chunk_size = math.ceil(batch_size / num_chunks)
        chunks = []
        for start in range(0, batch_size, chunk_size):
            chunks.append([array[start : start + chunk_size] for array in arrays])
        programs = [self._get_program(function, constants, chunk) for chunk in chunks]
        if torch.get_num_threads() == 1:
            # A worker thread would start with a cold CPU cache.
            chunk_outputs = list(map(operator.call, programs, chunks, strict=True))
        else:
            with ThreadPoolExecutor(torch.get_num_threads()) as pool:
                chunk_outputs = list(pool.map(operator.call, programs, chunks))
        return [np.concatenate(output) for output in zip(*chunk_outputs, strict=True)]

    def _get_program(self, function: BatchFunction, constants: tuple[Any, ...], arrays: list[np.ndarray]) -> Program:
        key = (function, constants, len(arrays[0]))
        program = self._programs.pop(key, None)
        if program is None:
            # Deferred, so that a process that traces nothing imports neither onnx nor onnxruntime.
            from worldmodel_env.inference.program import Program

            if not self.is_current():
                # The new program differs from the snapshot, even if the model is restored to it later.
                self._snapshot = None
            program = Program(partial(function, self.model, *constants), arrays)
        # Reinsertion keeps the dict ordered from least to most recently used.
        self._programs[key] = program
        if len(self._programs) > MAX_CACHED_PROGRAMS:
            del self._programs[next(iter(self._programs))]
        return program


def to_numpy(values: Array) -> np.ndarray:
    """Return `values` as a numpy array, which shares memory with a CPU tensor."""
    return values if isinstance(values, np.ndarray) else values.numpy(force=True)


def _step_model(
    model: WorldModel, is_stochastic: bool, action: Tensor, noise_index: Tensor, *state: Tensor
) -> tuple[Tensor, ...]:
    transition = model.step(State.from_tensors(state), action, noise_index if is_stochastic else None)
    scalars = torch.stack([transition.reward, transition.terminated, transition.success, transition.doubt])
    return scalars.T, *transition.state.tensors
