"""Data-parallel training in the process group that torchrun or accelerate starts.

All ranks run the same code with the same seeds. They differ only inside an optimization loop, where each rank
samples its own shard of the batch. Without a launcher, the world size is 1 and nothing is communicated.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn

COLLECTIVE_TIMEOUT = timedelta(hours=24)
"""Long enough for the other ranks to wait while rank 0 records episodes."""


def init_process_group(device: str) -> str:
    """Join the process group, if a launcher started more than one process.

    Args:
        device: A torch device name. "cuda" selects the GPU whose index is LOCAL_RANK.

    Returns:
        The name of this rank's device.
    """
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        return device
    if device == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    if not dist.is_initialized():
        backend = "gloo" if device == "cpu" else "cpu:gloo,cuda:nccl"
        dist.init_process_group(backend, timeout=COLLECTIVE_TIMEOUT)
    return device


def get_world_size() -> int:
    """Return the number of processes, which is 1 without a process group."""
    return dist.get_world_size() if dist.is_initialized() else 1


def get_rank() -> int:
    """Return the index of this process, which is 0 without a process group."""
    return dist.get_rank() if dist.is_initialized() else 0


def all_gather[Value](local_value: Value) -> list[Value]:
    """Return the picklable `local_value` of every rank, in rank order."""
    if get_world_size() == 1:
        return [local_value]
    values: list[Any] = [None] * get_world_size()
    dist.all_gather_object(values, local_value)
    return values


def run_on_rank_zero[Result](function: Callable[[], Result]) -> Result:
    """Wait for all ranks, call `function` on rank 0, and return its result on every rank."""
    all_gather(None)  # A barrier that stays on the CPU backend.
    result: Any = function() if get_rank() == 0 else None
    return all_gather(result)[0]


def all_reduce_gradients(module: nn.Module, loss: Tensor) -> float:
    """Average the gradients of `module` over all ranks, in place, and return the mean of the scalar `loss`."""
    world_size = get_world_size()
    if world_size == 1:
        return loss.item()
    gradients = [parameter.grad for parameter in module.parameters() if parameter.grad is not None]
    tensors = [loss.detach(), *gradients]
    flat_buffer = torch.cat([tensor.flatten() for tensor in tensors])
    dist.all_reduce(flat_buffer)
    flat_sums = flat_buffer.split([tensor.numel() for tensor in tensors])
    for tensor, flat_sum in zip(tensors, flat_sums, strict=True):
        tensor.copy_(flat_sum.view_as(tensor) / world_size)
    return tensors[0].item()


@contextmanager
def fork_rng_per_rank() -> Iterator[None]:
    """Give each rank a different CPU random stream in the body, and the shared stream again afterward."""
    if get_world_size() == 1:
        yield
        return
    seed = int(torch.randint(2**62, ())) + get_rank()
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield
