"""Runs jobs on a Ray cluster."""

import os
import secrets
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any
from unittest import mock

from worldmodel_env.errors import require_dependency

with require_dependency("Recording on a cluster", "pip install ray"):
    import ray


def connect_to_cluster(address: str) -> int:
    """Connect to a Ray cluster, unless this process is already connected.

    Args:
        address: The cluster's address, "auto" for a running cluster, or "local" to start one.

    Returns:
        The number of CPU cores in the cluster.
    """
    if not ray.is_initialized():
        _initialize_ray(address)
    return max(1, int(ray.cluster_resources().get("CPU", 0)))


def map_jobs[Job, Result](
    function: Callable[[Job], Result], jobs: Iterable[Job], max_pending_jobs: int
) -> Iterator[Result]:
    """Yield `function(job)` for each job, in order, computed on the connected cluster.

    Args:
        function: Is serialized once. Its exceptions are raised with their original type.
        jobs: The arguments of the calls.
        max_pending_jobs: Maximum number of submitted jobs, which bounds the memory of their results.
    """
    remote_call: Any = ray.remote(lambda function, job: function(job))
    function_reference = ray.put(function)
    submissions = (remote_call.remote(function_reference, job) for job in jobs)
    pending = deque(islice(submissions, max_pending_jobs))
    while pending:
        try:
            result = ray.get(pending.popleft())
        except ray.exceptions.RayTaskError as error:
            raise error.cause from error
        pending.extend(islice(submissions, 1))
        yield result


def _initialize_ray(address: str) -> None:
    if address == "local" and not _has_auth_token():
        # Without this variable, Ray stores a new token in ~/.ray.
        os.environ["RAY_AUTH_TOKEN"] = secrets.token_hex(32)
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    with ExitStack() as stack:
        if os.environ["RAY_USAGE_STATS_ENABLED"] == "0":
            # A new cluster's dashboard process queries the cloud providers' metadata servers even
            # when usage statistics and the dashboard are off. Tasks do not need that process, and
            # Ray has no option to omit it.
            stack.enter_context(mock.patch("ray._private.node.Node.start_api_server"))
        ray.init(address)


def _has_auth_token() -> bool:
    is_configured = "RAY_AUTH_TOKEN" in os.environ or "RAY_AUTH_TOKEN_PATH" in os.environ
    return is_configured or Path("~/.ray/auth_token").expanduser().exists()
