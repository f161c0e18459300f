import pytest
import torch
from filelock import FileLock
from hypothesis import settings

import collectors  # noqa: F401
import worldmodel
import worldmodel_env
from support.corridor import create_corridor_preset

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=20, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)


@pytest.fixture(scope="session")
def model():
    """The shipped Push model. Tests that modify it must copy it first."""
    return worldmodel_env.load("causalworld-push")


@pytest.fixture(scope="session")
def push_episodes(tmp_path_factory):
    """Six real Push episodes with masks, in a directory whose name has a space and a non-ASCII letter."""
    directory = tmp_path_factory.mktemp("épisodes of push")
    worldmodel.collect("causalworld-push", directory, episodes=6, masks=True, seed=900_000, workers=1)
    return worldmodel_env.Episodes(directory)


@pytest.fixture(scope="session")
def expert_episodes(tmp_path_factory):
    """Three episodes of the scripted expert with masks, by world name, for each shipped world except Push."""
    episodes_by_world = {}
    for world_name in ("causalworld-reach", "robosuite-lift", "vizdoom-defend-line"):
        directory = tmp_path_factory.mktemp(world_name)
        worldmodel.collect(world_name, directory, episodes=3, policy="scripted", masks=True, seed=900_000, workers=1)
        episodes_by_world[world_name] = worldmodel_env.Episodes(directory)
    return episodes_by_world


@pytest.fixture(scope="module")
def corridor_episodes(tmp_path_factory):
    """Four episodes of the corridor, with seeds 0 to 3."""
    directory = tmp_path_factory.mktemp("corridor")
    worldmodel.collect("Corridor-v0", directory, episodes=4, workers=1)
    return worldmodel_env.Episodes(directory)


@pytest.fixture(scope="session")
def corridor_model(tmp_path_factory, worker_id):
    """Directory of a model that solves the corridor. It is trained once and shared by the xdist workers."""
    base_directory = tmp_path_factory.getbasetemp()
    if worker_id != "master":
        base_directory = base_directory.parent
    directory = base_directory / "model"
    with FileLock(directory.with_suffix(".lock")):
        if not directory.exists():
            preset = create_corridor_preset()
            worldmodel.fit("Corridor-v0", directory, episodes=60, rounds=0, round_episodes=6, preset=preset, workers=1)
    return directory


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    """An empty directory that is the current directory during the test."""
    directory = tmp_path / "working"
    directory.mkdir()
    monkeypatch.chdir(directory)
    return directory
