"""The command line, in subprocesses."""

import json
import shutil

import imageio.v3 as imageio
import pytest

import worldmodel
from support.commands import run_json_command, run_python
from support.format1 import FIXTURE_DIRECTORY

INTERRUPTED_COMMAND = """
import signal, sys, worldmodel.cli

def inspect():
    try:
        signal.raise_signal(signal.SIGINT)
    except KeyboardInterrupt:
        raise ValueError("corrupt file") from None

signal.signal(signal.SIGINT, signal.default_int_handler)
worldmodel.inspect = inspect
sys.argv = ["worldmodel", "inspect"]
worldmodel.cli.main()
"""

STARTUP_IMPORTS = """
import contextlib, sys, worldmodel.cli

sys.argv = ["worldmodel", "plan", "--help"]
with contextlib.suppress(SystemExit):
    worldmodel.cli.main()
assert "numpy" not in sys.modules

import collectors, worldmodel_env
assert "torch" not in sys.modules
"""

RECORDING_IMPORTS = """
import sys, worldmodel

worldmodel.collect("causalworld-push", "episodes", episodes=1, steps=2, workers=1)
assert worldmodel.inspect("episodes")["frames"] == 3
assert "torch" not in sys.modules
"""

PLAY_PROGRAM = """
import os, pygame, worldmodel
from worldmodel_env.envs.single import ImaginedEnv

os.environ["SDL_VIDEODRIVER"] = "dummy"
events = [(pygame.KEYDOWN, " "), (pygame.KEYUP, " "), (pygame.KEYDOWN, "a"), (pygame.KEYDOWN, "\\x1b")]
actions = []
task_rewards = []
original_step = ImaginedEnv.step

def step_and_post_event(env, action):
    event_type, key = events[len(actions)]
    pygame.event.post(pygame.event.Event(event_type, key=ord(key)))
    actions.append(int(action))
    transition = original_step(env, action)
    task_rewards.append(float(transition[4]["task_reward"]))
    return transition

ImaginedEnv.step = step_and_post_event
result = worldmodel.play("vizdoom-defend-line", seed=0)
assert abs(sum(result["imagined_returns"]) - sum(task_rewards)) < 1e-6
print(result["steps"], actions)
"""


def test_commands_accept_each_others_output_and_print_only_json(tmp_path):
    assert run_json_command("collect causalworld-push --episodes 3 --steps 10 --out data", tmp_path)["episodes"] == 3
    assert run_json_command("inspect data", tmp_path)["frames"] == 33
    train_result = run_json_command("train data --out model --preset tiny", tmp_path)
    assert run_json_command("inspect model", tmp_path)["fingerprint"] == train_result["fingerprint"]

    result = run_json_command(
        "plan model --episodes 2 --workers 2 --planner mppi --no-baselines --seed 900000", tmp_path
    )
    expected = worldmodel.plan(tmp_path / "model", 2, "mppi", baselines=False, seed=900_000, workers=1)
    assert result["episodes"] == 2
    assert result["ms_per_action"] > 0
    assert result["mean_return"] < 0
    assert result["mean_return"] == pytest.approx(expected["mean_return"], rel=1e-3)
    # A tiny model cannot push the block to its goal in 10 steps.
    assert result["success_rate"] == 0


def test_demo_writes_video_with_three_changing_panels(tmp_path):
    assert run_json_command("demo --episodes 1 --seed 900000", tmp_path)["success_rate"] == 1
    frames = imageio.imread(tmp_path / "demo.mp4").astype(int)
    assert frames.shape == (32, 256, 672, 3)
    change_per_panel = abs(frames[-1] - frames[0]).reshape(256, 3, -1).mean((0, 2))
    assert change_per_panel.min() > 2


@pytest.mark.parametrize(
    ("command_line", "message"),
    [
        ("collect Nope-v0 --out data", "causalworld-push"),
        ("collect missing_module:Nope-v0 --out data", "missing_module"),
        ("collect causalworld-push --out data --episodes 0", "episodes is 0"),
        ("inspect nowhere", "nowhere is not a directory"),
    ],
)
def test_user_error_is_printed_without_traceback(tmp_path, command_line, message):
    process = run_python("-m", "worldmodel", *command_line.split(), cwd=tmp_path)
    assert process.returncode == 1
    assert message in process.stderr
    assert "Traceback" not in process.stderr
    assert list(tmp_path.iterdir()) == []


def test_interrupt_that_a_library_converts_to_an_error_is_reported_as_interrupt(tmp_path):
    process = run_python("-c", INTERRUPTED_COMMAND, cwd=tmp_path)
    assert process.returncode == 130
    assert process.stderr.startswith("Stopped")


def test_help_does_not_import_numpy_and_registration_does_not_import_torch(tmp_path):
    process = run_python("-c", STARTUP_IMPORTS, cwd=tmp_path)
    assert process.returncode == 0, process.stderr
    assert "--goal-images" in process.stdout


def test_collecting_and_inspecting_episodes_do_not_import_torch(tmp_path):
    process = run_python("-c", RECORDING_IMPORTS, cwd=tmp_path)
    assert process.returncode == 0, process.stderr


def test_play_maps_keys_to_actions_and_reports_task_return(tmp_path):
    process = run_python("-c", PLAY_PROGRAM, cwd=tmp_path, timeout=120)
    assert process.stdout.endswith("4 [0, 1, 0, 3]\n"), process.stderr


def test_untrusted_metadata_is_escaped_in_terminal_and_report(tmp_path):
    model_directory = shutil.copytree(FIXTURE_DIRECTORY / "push" / "model", tmp_path / "model")
    metadata_path = model_directory / "model.json"
    metadata = json.loads(metadata_path.read_text())
    metadata["card"]["command"] = "\x1b[2J"
    metadata["card"]["source"]["env_id"] = "<script>alert(1)</script>"
    metadata_path.write_text(json.dumps(metadata))

    output = run_python("-m", "worldmodel", "inspect", model_directory, cwd=tmp_path).stdout
    assert "\x1b" not in output
    assert r"\x1b[2J" in output

    report_path = tmp_path / "report.html"
    episode_directory = FIXTURE_DIRECTORY / "push" / "episodes"
    worldmodel.evaluate(model_directory, episode_directory, report_path, allow_training_episodes=True)
    assert "<script>alert" not in report_path.read_text()
    assert "&lt;script&gt;alert" in report_path.read_text()
