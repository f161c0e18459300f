"""Gradient-free inference. On a CPU it runs in ONNX Runtime, which avoids torch's per-operator overhead."""

from worldmodel_env.inference.backend import MAX_CHUNK_SIZE, Array, get_backend, to_numpy

__all__ = ["MAX_CHUNK_SIZE", "Array", "get_backend", "to_numpy"]
