"""Runs Python and the `worldmodel` command line in subprocesses, and prepares the inputs of commands."""

import copy
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from worldmodel_env.episodes.store import write_episode

PROJECT_DIRECTORY = Path(__file__).parents[2]
TINY_FIT_OPTIONS = {"episodes": 4, "rounds": 1, "round_episodes": 2, "preset": "tiny", "workers": 1}


def run_python(*arguments, cwd, timeout=None):
    """Run the interpreter, and return the completed process with its text output."""
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=timeout)


def run_json_command(command_line, cwd):
    """Run a `worldmodel` command with --json, and return its result. Any other output on stdout is an error."""
    process = run_python("-m", "worldmodel", *command_line.split(), "--json", cwd=cwd)
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)


def write_episodes(episodes, directory):
    """Write `episodes` as 0.h5, 1.h5, and so on, and return `directory`."""
    for index, episode in enumerate(episodes):
        write_episode(episode, directory / f"{index}.h5")
    return directory


def copy_with_card(model, **fields):
    """Return a deep copy of `model` whose card has the given `fields`."""
    model = copy.deepcopy(model)
    model.card = replace(model.card, **fields)
    return model
