"""Commands that are killed, interrupted, run concurrently or run out of disk space."""

import os
import random
import signal
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pytest

import worldmodel
import worldmodel_env
from support.command_processes import OUTPUT_NAME, run_command, start_command
from support.settings import SHORT_TRAINING_SETTINGS
from worldmodel_env import Episodes
from worldmodel_env.episodes.store import compute_digest

COMMAND_LINES = {
    "collect": "collect Corridor-v0 --episodes 60 --workers 1",
    "train": "train ../data --preset ../short.toml",
    "fit": "fit Corridor-v0 --episodes 8 --rounds 1 --round-episodes 4 --preset ../short.toml --workers 1",
}
EXIT_CODES = {signal.SIGKILL: -9, signal.SIGINT: 130}


class ReferenceRun(NamedTuple):
    outputs: dict[Path | str, str]
    seconds: float


def read_outputs(directory):
    """Return the digest of each episode and the model's metadata. Reading fails on any incomplete file."""
    outputs = {
        path.relative_to(directory): compute_digest(Episodes(path.parent, [int(path.stem)])[0])
        for path in directory.rglob("[!.]*.h5")
    }
    metadata_path = directory / OUTPUT_NAME / "model.json"
    if metadata_path.exists():
        worldmodel_env.load(metadata_path.parent)
        outputs["model"] = metadata_path.read_text()
    return outputs


@pytest.fixture(scope="module")
def base_directory(tmp_path_factory):
    """Contains the inputs of COMMAND_LINES. Each run gets a subdirectory."""
    directory = tmp_path_factory.mktemp("faults")
    worldmodel.collect("Corridor-v0", directory / "data", episodes=8, workers=1)
    (directory / "short.toml").write_text(SHORT_TRAINING_SETTINGS)
    return directory


@pytest.fixture(scope="module")
def reference_runs(base_directory):
    """An uninterrupted run of each command."""
    runs = {}
    for name, command_line in COMMAND_LINES.items():
        process, connection = start_command(command_line, base_directory / name)
        start_time = time.perf_counter()
        with connection:
            process.join()
        assert process.exitcode == 0
        runs[name] = ReferenceRun(read_outputs(base_directory / name), time.perf_counter() - start_time)
    return runs


@pytest.mark.parametrize(
    ("name", "num_kills", "num_interrupts"),
    [("collect", 16, 3), ("train", 16, 3), ("fit", 18, 3)],
    ids=list(COMMAND_LINES),
)
def test_command_stopped_at_random_times_resumes_to_reference_output(
    base_directory, reference_runs, name, num_kills, num_interrupts
):
    reference = reference_runs[name]
    rng = random.Random(0)
    pending_signals = [signal.SIGKILL] * num_kills + [signal.SIGINT] * num_interrupts
    rng.shuffle(pending_signals)
    num_completed_runs = 0
    previous_outputs = {}
    while pending_signals:
        directory = base_directory / f"{name} {num_completed_runs}"
        process, connection = start_command(COMMAND_LINES[name], directory)
        with connection:
            process.join(timeout=rng.uniform(0.01, reference.seconds / 4))
            if process.is_alive():
                os.kill(process.pid, pending_signals[-1])
                process.join()
        outputs = read_outputs(directory)
        assert previous_outputs.items() <= outputs.items()
        assert outputs.items() <= reference.outputs.items()
        if outputs == reference.outputs:
            # The run completed, so the remaining signals go to a new one.
            num_completed_runs += 1
            previous_outputs = {}
        else:
            assert process.exitcode == EXIT_CODES[pending_signals.pop()]
            previous_outputs = outputs
    assert run_command(COMMAND_LINES[name], directory) is None
    assert read_outputs(directory) == reference.outputs


@pytest.mark.parametrize(("name", "max_file_bytes"), [("collect", 1000), ("train", 200_000), ("fit", 200_000)])
def test_full_disk_is_reported_and_command_resumes(base_directory, reference_runs, name, max_file_bytes):
    expected_outputs = reference_runs[name].outputs
    directory = base_directory / f"{name}, full"
    message = run_command(COMMAND_LINES[name], directory, max_file_bytes)
    assert "was not written" in message
    assert "free some disk space" in message
    assert read_outputs(directory).items() <= expected_outputs.items()
    temporary_paths = [*directory.rglob(".*.h5"), *directory.rglob(".*s")]
    assert temporary_paths == []
    assert run_command(COMMAND_LINES[name], directory) is None
    assert read_outputs(directory) == expected_outputs


def test_concurrent_collectors_share_output_directory(base_directory, reference_runs):
    directory = base_directory / "shared"
    collectors = [start_command(COMMAND_LINES["collect"], directory) for _ in range(2)]
    for process, connection in collectors:
        with connection:
            process.join()
    assert [process.exitcode for process, _ in collectors] == [0, 0]
    assert read_outputs(directory) == reference_runs["collect"].outputs


@pytest.mark.usefixtures("reference_runs")
def test_no_command_overwrites_existing_file(base_directory, tmp_path):
    episode_directory = base_directory / "data"
    model_directory = base_directory / "train" / OUTPUT_NAME
    existing_path = tmp_path / "existing.mp4"
    existing_path.write_text("user data")
    for command in (
        partial(worldmodel.demo, existing_path),
        partial(worldmodel.predict, model_directory, episode_directory, existing_path),
        partial(worldmodel.evaluate, model_directory, episode_directory, existing_path),
        partial(worldmodel.train, episode_directory, existing_path),
        partial(worldmodel.train, episode_directory, tmp_path),
        partial(worldmodel.export, episode_directory, existing_path),
        partial(worldmodel.export, episode_directory, tmp_path),
        partial(worldmodel.fit, "Corridor-v0", tmp_path),
        partial(worldmodel.learn, model_directory, tmp_path),
        partial(worldmodel.collect, "Corridor-v0", existing_path),
    ):
        with pytest.raises((FileExistsError, NotADirectoryError)):
            command()
    assert list(tmp_path.iterdir()) == [existing_path]
    assert existing_path.read_text() == "user data"
