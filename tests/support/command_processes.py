"""Runs the command line in child processes that tests can signal, or give a file size limit."""

import multiprocessing
import os
import resource
import signal
import sys

import support.corridor  # noqa: F401  Registers Corridor-v0 in the child.
from worldmodel import cli

OUTPUT_NAME = "résultat final"
"""The --out argument of every command. It has a space and a non-ASCII letter."""

# The children fork from a server that has already done the slow imports.
CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(
    [
        "worldmodel.pipelines.collect",
        "worldmodel.pipelines.fit",
        "worldmodel.pipelines.train",
        "torch._dynamo",
        "torch.utils.tensorboard",
        "pytest",
        "hypothesis",
    ]
)


def start_command(command_line, directory, max_file_bytes=None):
    """Start a command in `directory`, and return its process and a connection that receives any SystemExit code."""
    directory.mkdir(exist_ok=True)
    parent_connection, child_connection = CONTEXT.Pipe()
    process = CONTEXT.Process(target=_run_child, args=(command_line, directory, child_connection, max_file_bytes))
    process.start()
    child_connection.close()
    parent_connection.recv()  # Blocks until the child has installed its signal handler.
    return process, parent_connection


def run_command(command_line, directory, max_file_bytes=None):
    """Run a command to its end, and return None on success, or else its exit code or error message."""
    process, connection = start_command(command_line, directory, max_file_bytes)
    process.join()
    with connection:
        return None if process.exitcode == 0 else connection.recv()


def _run_child(command_line, directory, connection, max_file_bytes):
    os.chdir(directory)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # stderr goes to a pipe, because the size limit would also apply to pytest's capture file.
    read_descriptor, write_descriptor = os.pipe()
    os.dup2(write_descriptor, 2)
    if max_file_bytes is not None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_bytes, max_file_bytes))
    sys.argv = ["worldmodel", *command_line.split(), "--out", OUTPUT_NAME]
    try:
        connection.send(None)
        cli.main()
    except SystemExit as system_exit:
        connection.send(system_exit.code)
        raise
    finally:
        os.close(read_descriptor)
