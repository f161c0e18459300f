"""Runs a task for each of many seeds in a real env, in parallel."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing
from functools import partial
from itertools import chain
from typing import Any

import gymnasium
import joblib
import numpy as np
from tqdm.auto import tqdm

from worldmodel_env.errors import UserError

MakeEnv = Callable[[], gymnasium.Env[Any, Any]]
"""Creates an env with Dict(pixels, proprio) observations."""

type Task[Result] = Callable[[gymnasium.Env[Any, Any], int], Result]
"""Computes a result from an env and a seed."""

MAX_SEEDS_PER_JOB = 25
"""Each job creates an env, so larger jobs amortize that cost but update the progress bar less often."""


def map_seeds[Result](
    make_env: MakeEnv,
    task: Task[Result],
    seeds: Sequence[int],
    num_workers: int | None,
    label: str,
    ray_address: str | None = None,
) -> Iterator[Result]:
    """Iterate over `task(env, seed)` in the order of `seeds`, with a progress bar.

    Args:
        make_env: Creates an env, which is reused for consecutive seeds.
        task: Must reset the env, and must not depend on its earlier episodes.
        seeds: The seeds to process.
        num_workers: Number of processes. None uses every core, and 1 uses this process.
        label: Label of the progress bar.
        ray_address: If given, the workers are those of the Ray cluster at this address.

    Raises:
        ChildProcessError: If a local worker process crashes.
    """
    if num_workers is not None and num_workers < 1:
        raise UserError(f"workers must be at least 1, got {num_workers}. Omit it to use every core.")
    if ray_address is not None:
        results = _run_on_cluster(make_env, task, seeds, num_workers, ray_address)
    else:
        num_workers = min(num_workers or joblib.cpu_count(), len(seeds))
        if num_workers > 1:
            results = _run_in_subprocesses(make_env, task, seeds, num_workers)
        else:
            results = _run_sequentially(make_env, task, seeds)
    return iter(tqdm(results, total=len(seeds), desc=label, unit="episode"))


def split_seeds(seeds: Sequence[int], num_workers: int) -> list[list[int]]:
    """Split `seeds` into consecutive jobs of similar size, with an equal number for each worker."""
    jobs_per_worker = math.ceil(len(seeds) / (num_workers * MAX_SEEDS_PER_JOB))
    jobs = np.array_split(seeds, num_workers * jobs_per_worker)
    return [job.tolist() for job in jobs if len(job) > 0]


def _run_sequentially[Result](make_env: MakeEnv, task: Task[Result], seeds: Sequence[int]) -> Iterator[Result]:
    with closing(make_env()) as env:
        for seed in seeds:
            try:
                yield task(env, seed)
            except Exception as error:
                error.add_note(f"Raised in the episode with seed {seed}. Stored episodes are kept.")
                raise


def _run_job[Result](make_env: MakeEnv, task: Task[Result], seeds: Sequence[int]) -> list[Result]:
    return list(_run_sequentially(make_env, task, seeds))


def _run_in_subprocesses[Result](
    make_env: MakeEnv, task: Task[Result], seeds: Sequence[int], num_workers: int
) -> Iterator[Result]:
    calls = [joblib.delayed(_run_job)(make_env, task, job) for job in split_seeds(seeds, num_workers)]
    try:
        with joblib.parallel_config("loky", inner_max_num_threads=1):
            job_results = joblib.Parallel(num_workers, return_as="generator")(calls)
        yield from chain.from_iterable(job_results)
    except BrokenExecutor as error:
        cause = " ".join(str(error).split())
        raise ChildProcessError(
            f"A simulator's process crashed or ran out of memory ({cause}). Finished episodes are kept. "
            "Run the same command again to resume, or add --workers 1 to see the crash."
        ) from error


def _run_on_cluster[Result](
    make_env: MakeEnv, task: Task[Result], seeds: Sequence[int], num_workers: int | None, address: str
) -> Iterator[Result]:
    from collectors import cluster  # Ray is optional.

    num_cores = cluster.connect_to_cluster(address)
    num_workers = num_workers or num_cores
    jobs = split_seeds(seeds, num_workers)
    return chain.from_iterable(cluster.map_jobs(partial(_run_job, make_env, task), jobs, num_workers))
