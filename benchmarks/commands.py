"""Measures how the commands scale with the dataset size and the number of workers."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import tyro

from worldmodel_env import Episodes

type ResourceUsage = dict[str, float]


def measure_command(*arguments: object) -> ResourceUsage:
    """Run `worldmodel` with these `arguments` in a new process, and return its wall time, CPU time and peak memory."""
    command = [sys.executable, "-m", "worldmodel", *map(str, arguments)]
    start_time = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, wait_status, usage = os.wait4(process.pid, 0)
    if wait_status != 0:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(wait_status), command)
    return {
        "seconds": time.perf_counter() - start_time,
        "CPU seconds": usage.ru_utime + usage.ru_stime,
        "peak MB": usage.ru_maxrss / 1000,
    }


def measure_data_scaling(episodes: Path) -> dict[str, ResourceUsage]:
    """Measure `inspect` and `train` on a dataset, and on ten symbolic links to each of its episodes.

    Args:
        episodes: A directory of episodes.
    """
    episode_paths = Episodes(episodes).paths
    results = {}
    for num_copies in (1, 10):
        with tempfile.TemporaryDirectory() as temporary_directory:
            episode_directory = Path(temporary_directory, "episodes")
            model_directory = Path(temporary_directory, "model")
            episode_directory.mkdir()
            for index, path in enumerate(episode_paths * num_copies):
                (episode_directory / f"{index}.h5").symlink_to(path.resolve())
            results[f"inspect x{num_copies}"] = measure_command("inspect", episode_directory)
            results[f"train x{num_copies}"] = measure_command(
                "train", episode_directory, "--preset", "tiny", "--out", model_directory
            )
    return results


def measure_worker_scaling(world: str = "causalworld-push", episodes: int = 200) -> dict[str, ResourceUsage]:
    """Measure `collect` with one worker and with two.

    Args:
        world: The name of a built-in world, or a Gymnasium id.
        episodes: Number of episodes to record.
    """
    results = {}
    for num_workers in (1, 2):
        with tempfile.TemporaryDirectory() as temporary_directory:
            output_directory = Path(temporary_directory, "episodes")
            results[f"{num_workers} workers"] = measure_command(
                "collect", world, "--episodes", episodes, "--workers", num_workers, "--out", output_directory
            )
    return results


def main() -> None:
    """Run the selected subcommand, and print its result as JSON."""
    subcommands: dict[str, Callable[..., object]] = {"data": measure_data_scaling, "workers": measure_worker_scaling}
    print(json.dumps(tyro.extras.subcommand_cli_from_dict(subcommands), indent=1))


if __name__ == "__main__":
    main()
