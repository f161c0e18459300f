import inspect
import signal
import sys

import gymnasium
import pytest

import worldmodel
from worldmodel import cli
from worldmodel_env.errors import DivergenceError, MissingDependencyError, UserError


@pytest.fixture
def run_failing_command(monkeypatch):
    def run_cli(error):
        def raise_error():
            raise error

        monkeypatch.setattr(worldmodel, "inspect", raise_error)
        cli.main()

    monkeypatch.setattr(sys, "argv", ["worldmodel", "inspect"])
    monkeypatch.setattr(sys, "path", list(sys.path))
    original_handler = signal.getsignal(signal.SIGINT)
    yield run_cli
    signal.signal(signal.SIGINT, original_handler)


@pytest.mark.parametrize(
    "error",
    [
        UserError("cause"),
        DivergenceError("cause"),
        MissingDependencyError("cause"),
        FileExistsError("cause"),
        gymnasium.error.NameNotFound("cause"),
    ],
    ids=lambda error: type(error).__name__,
)
def test_user_error_exits_with_message(run_failing_command, error):
    with pytest.raises(SystemExit, match=r"^error: .*cause"):
        run_failing_command(error)


@pytest.mark.parametrize("error_class", [ValueError, ImportError, FloatingPointError, KeyError])
def test_internal_error_propagates(run_failing_command, error_class):
    with pytest.raises(error_class):
        run_failing_command(error_class("cause"))


@pytest.mark.parametrize("name", worldmodel.__all__)
def test_command_documents_every_parameter(name):
    command = getattr(worldmodel, name)
    for parameter_name in inspect.signature(command).parameters:
        assert f"\n    {parameter_name}: " in inspect.getdoc(command)
