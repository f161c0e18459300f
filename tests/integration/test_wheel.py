"""The built wheel, without optional dependencies and without a network."""

import shutil
import zipfile

import pytest

from support.commands import PROJECT_DIRECTORY, run_python
from support.format1 import FIXTURE_DIRECTORY

PROGRAM_WITHOUT_EXTRAS = """
import importlib, socket, sys

sys.path.insert(0, "site")
OPTIONAL_MODULES = [
    "pybullet", "causal_world", "mujoco", "vizdoom", "stable_baselines3", "transformers", "imageio", "skimage",
    "matplotlib", "pygame", "minari", "ray", "huggingface_hub",
]
# A None entry makes the import fail.
sys.modules.update(dict.fromkeys(OPTIONAL_MODULES))
socket.socket.connect = None
socket.getaddrinfo = None

import gymnasium, collectors, worldmodel, worldmodel_env
from worldmodel_env.errors import MissingDependencyError

assert "site/worldmodel_env" in worldmodel_env.__file__
env = gymnasium.make("Imagined-CausalWorldPush-v0", render_mode="rgb_array")
env.reset(seed=0)
env.step(env.action_space.sample())
print(env.render().shape)

def print_missing_package(function, *arguments):
    try:
        function(*arguments)
    except MissingDependencyError as error:
        print(str(error).split("pip install ")[1].split()[0])

episode_directory = sys.argv[1]
for world in ("causalworld-push", "robosuite-lift", "vizdoom-defend-line"):
    print_missing_package(worldmodel.plan, world)
print_missing_package(worldmodel.learn, "causalworld-push", "agent")
print_missing_package(worldmodel.demo)
print_missing_package(worldmodel.train, episode_directory, "model")
print_missing_package(worldmodel.evaluate, "causalworld-push", episode_directory)
print_missing_package(worldmodel.play, "causalworld-push")
print_missing_package(worldmodel.export, episode_directory, "minari")
print_missing_package(worldmodel_env.load, "owner/name")
print_missing_package(importlib.import_module, "collectors.cluster")
del sys.modules["skimage"]
print_missing_package(importlib.import_module, "worldmodel.pipelines.report")
"""
EXPECTED_PACKAGES = [
    "pybullet==3.2.7",
    '"mujoco>=3.3,<3.10"',
    "vizdoom",
    "stable-baselines3",
    "imageio",
    "transformers",
    "scikit-image",
    "pygame-ce",
    "minari",
    "huggingface_hub",
    "ray",
    "matplotlib",
]
PACKAGE_NAMES = ("worldmodel", "worldmodel_env", "collectors", "planners")


def list_ignored_names(directory, names):
    """Skip hidden files anywhere, and output directories only at the top level, since packages may use their names."""
    output_names = ("data", "runs", "build") if directory == str(PROJECT_DIRECTORY) else ()
    return [name for name in names if name.startswith(".") or name in output_names]


@pytest.fixture(scope="module")
def site_directory(tmp_path_factory):
    """A directory named `site` with the contents of the wheel."""
    directory = tmp_path_factory.mktemp("wheel")
    source_directory = shutil.copytree(str(PROJECT_DIRECTORY), directory / "source", ignore=list_ignored_names)
    process = run_python("-m", "build", "--wheel", "--no-isolation", "--outdir", directory, cwd=source_directory)
    assert process.returncode == 0, process.stderr
    with zipfile.ZipFile(next(directory.glob("*.whl"))) as wheel:
        wheel.extractall(directory / "site")
    return directory / "site"


@pytest.mark.parametrize(
    "pattern",
    [
        *(f"{name}/**/*.py" for name in PACKAGE_NAMES),
        "worldmodel/pipelines/report.html",
        "worldmodel_env/checkpoints/format1/*.json",
    ],
)
def test_wheel_contains_source_and_data_files(site_directory, pattern):
    expected_paths = {path.relative_to(PROJECT_DIRECTORY) for path in PROJECT_DIRECTORY.glob(pattern)}
    assert expected_paths
    assert {path.relative_to(site_directory) for path in site_directory.glob(pattern)} == expected_paths


def test_wheel_runs_imagined_env_offline_and_names_each_missing_extra(site_directory):
    episode_directory = FIXTURE_DIRECTORY / "push" / "episodes"
    process = run_python("-c", PROGRAM_WITHOUT_EXTRAS, episode_directory, cwd=site_directory.parent)
    assert process.stdout.splitlines() == ["(112, 112, 3)", *EXPECTED_PACKAGES], process.stderr
