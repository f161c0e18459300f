"""Stops the ViZDoom engine of a process that was killed.

This file also runs as a script without site-packages, so it imports only the standard library.
"""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path


def start_watchdog(working_directory: str) -> subprocess.Popen[bytes]:
    """Start a process that stops the engine when its standard input closes, e.g. on the parent's exit.

    Args:
        working_directory: A temporary directory in which only this engine runs. The watchdog
            deletes it.
    """
    return subprocess.Popen(
        [sys.executable, "-I", "-S", __file__, os.path.realpath(working_directory)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


def _stop_engine(working_directory: Path) -> None:
    """Find the engine in /proc (Linux only), because ViZDoom does not expose its process id."""
    for process_directory in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError, ValueError):
            if (process_directory / "cwd").readlink() != working_directory:
                continue
            arguments = (process_directory / "cmdline").read_text().split("\0")
            instance_id = arguments[arguments.index("+viz_instance_id") + 1]
            os.kill(int(process_directory.name), signal.SIGKILL)
            for shared_memory_path in Path("/dev/shm").glob(f"ViZDoom*{instance_id}"):
                shared_memory_path.unlink()
    shutil.rmtree(working_directory, ignore_errors=True)


if __name__ == "__main__":
    sys.stdin.buffer.read()
    _stop_engine(Path(sys.argv[1]))
