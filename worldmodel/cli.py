"""The `worldmodel` command line, which tyro generates from the package's functions."""

import inspect
import json
import os
import re
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import tyro

import worldmodel
from worldmodel.formatting import format_error, format_result

DESCRIPTION = "A learned world model as a Gymnasium env. Add --json to any command to print one JSON object."
INTERRUPTED_EXIT_CODE = 128 + signal.SIGINT
STDOUT_DESCRIPTOR = 1
STDERR_DESCRIPTOR = 2


def main() -> None:
    """Run the command in `sys.argv`, and print its result.

    An error that the user can correct is printed as one message, with exit code 1. Any other exception keeps its
    traceback.
    """
    # Lets a `module:Id` name a module in the working directory. As the last entry, it shadows no package.
    sys.path.append(str(Path.cwd()))
    is_json = "--json" in sys.argv[1:]
    arguments = [argument for argument in sys.argv[1:] if argument != "--json"]
    try:
        result = _run_command(arguments, is_json)
    except KeyboardInterrupt:
        print("Stopped. Finished work is kept; run the same command to resume.", file=sys.stderr)
        sys.exit(INTERRUPTED_EXIT_CODE)
    except Exception as error:
        if not _is_user_error(error):
            raise
        sys.exit(format_error(error))
    # Under torchrun, every process has the same result.
    if os.environ.get("RANK", "0") == "0":
        print(json.dumps(result) if is_json else format_result(result))


def _run_command(arguments: list[str], is_json: bool) -> dict[str, Any]:
    commands = {name.removesuffix("_"): getattr(worldmodel, name) for name in worldmodel.__all__}
    for command in commands.values():
        _unwrap_argument_descriptions(command)
    is_help = "-h" in arguments or "--help" in arguments
    redirection = _redirect_stdout_to_stderr() if is_json and not is_help else nullcontext()
    with _preserve_keyboard_interrupt(), redirection:
        return tyro.extras.subcommand_cli_from_dict(
            commands, prog="worldmodel", description=DESCRIPTION, args=arguments
        )


def _unwrap_argument_descriptions(command: Callable[..., object]) -> None:
    """Join the continuation lines in the docstring. tyro would keep them, in addition to its own line breaks."""
    command.__doc__ = re.sub(r"\n {8,}", " ", inspect.getdoc(command) or "")


def _is_user_error(error: Exception) -> bool:
    # Deferred, so that `--help` does not import them.
    import gymnasium

    from worldmodel_env.errors import WorldModelError

    return isinstance(error, WorldModelError | OSError | gymnasium.error.Error)


@contextmanager
def _preserve_keyboard_interrupt() -> Iterator[None]:
    """Convert any exception that follows SIGINT to KeyboardInterrupt.

    An extension module such as h5py can replace KeyboardInterrupt with an error that reads like a corrupt file.
    """
    is_interrupted = False

    def handle_interrupt(*_: object) -> None:
        nonlocal is_interrupted
        is_interrupted = True
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, handle_interrupt)
    try:
        yield
    except Exception as error:
        if is_interrupted:
            raise KeyboardInterrupt from error
        raise


@contextmanager
def _redirect_stdout_to_stderr() -> Iterator[None]:
    """Redirect the file descriptor, because simulators print from C and from worker processes."""
    original_stdout = os.dup(STDOUT_DESCRIPTOR)
    os.dup2(STDERR_DESCRIPTOR, STDOUT_DESCRIPTOR)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(original_stdout, STDOUT_DESCRIPTOR)
        os.close(original_stdout)
