"""Optional libraries send no telemetry and leave nothing in the home directory."""

import os
import subprocess
import sys

import pytest


def run_script(script, home_directory, **variables):
    prefixes = ("XDG_", "MPL", "HF_", "DISABLE_TELEMETRY", "DO_NOT_TRACK")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(prefixes)}
    environment |= {"HOME": str(home_directory), "HF_HUB_OFFLINE": "1", **variables}
    command = [sys.executable, "-c", f"from worldmodel_env.library_defaults import *\n{script}"]
    return subprocess.check_output(command, env=environment, text=True).strip()


@pytest.mark.parametrize(
    ("preamble", "variables", "expected"),
    [
        ("", {}, "True"),
        ("import huggingface_hub.constants", {}, "True"),
        ("", {"HF_HUB_DISABLE_TELEMETRY": "0"}, "False"),
    ],
)
def test_hub_telemetry_is_disabled_unless_configured(tmp_path, preamble, variables, expected):
    script = "disable_hub_telemetry(); from huggingface_hub import constants; print(constants.HF_HUB_DISABLE_TELEMETRY)"
    assert run_script(f"{preamble}\n{script}", tmp_path, **variables) == expected


def test_matplotlib_leaves_home_empty(tmp_path):
    script = "preload_matplotlib(); import io, matplotlib.pyplot as plt; plt.title('a'); plt.savefig(io.BytesIO())"
    run_script(script, tmp_path)
    assert not list(tmp_path.iterdir())


def test_matplotlib_keeps_user_configuration(tmp_path):
    (tmp_path / "matplotlib").mkdir()
    (tmp_path / "matplotlib" / "matplotlibrc").write_text("font.size: 33")
    script = "preload_matplotlib(); import matplotlib; print(matplotlib.rcParams['font.size'])"
    assert run_script(script, tmp_path, XDG_CONFIG_HOME=str(tmp_path)) == "33.0"
