"""Measures the throughput of several workloads in one process."""

import statistics
import time
from collections.abc import Callable, Mapping

type Workload = Callable[[], int]
"""Does a fixed amount of work, and returns its size in steps, frames, plans or floating-point operations."""


def measure_throughput(workloads: Mapping[str, Workload], num_rounds: int = 5) -> dict[str, float]:
    """Return each workload's median throughput, in its units per second.

    The workloads are interleaved, so that a change in the machine's load affects all of them alike.

    Args:
        workloads: The workloads by name.
        num_rounds: Number of measurements of each workload, after one warm-up round.
    """
    throughputs: dict[str, list[float]] = {name: [] for name in workloads}
    for _ in range(1 + num_rounds):
        for name, workload in workloads.items():
            start_time = time.perf_counter()
            num_units = workload()
            throughputs[name].append(num_units / (time.perf_counter() - start_time))
    return {name: statistics.median(values[1:]) for name, values in throughputs.items()}
