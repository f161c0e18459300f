"""External references and file locks in the three formats that use HDF5."""

import h5py
import numpy as np
import pytest

import worldmodel
from support.clips import create_gray_ramp, import_episodes
from worldmodel_env import Episodes
from worldmodel_env.errors import UserError


def create_hdf5_file(directory, format_name):
    """Return the path of a valid file, and a function that reads it as episodes."""
    if format_name == "robomimic":
        path = directory / "demos.hdf5"
        with h5py.File(path, "w") as file:
            demo = file.create_group("data/demo_0")
            demo["obs/image"] = create_gray_ramp(3)
            demo["next_obs/image"] = create_gray_ramp(3)
            demo["actions"] = np.zeros((3, 1))
            demo["rewards"] = np.ones(3)
        return path, lambda: list(import_episodes(path))
    episode_directory = directory / "episodes"
    worldmodel.collect("Corridor-v0", episode_directory, 1, workers=1)
    if format_name == "episode":
        return Episodes(episode_directory).paths[0], lambda: list(Episodes(episode_directory))
    worldmodel.export(episode_directory)
    dataset_directory = directory / "episodes-v0"
    return dataset_directory / "data" / "main_data.hdf5", lambda: list(import_episodes(dataset_directory))


def add_external_reference(file, name, reference):
    if reference == "external link":
        file[name] = h5py.ExternalLink("absent.h5", "values")
    elif reference == "external storage":
        file.create_dataset(name, (3,), np.float32, external=[("absent.bin", 0, 12)])
    else:
        layout = h5py.VirtualLayout((3,), np.float32)
        layout[:] = h5py.VirtualSource("absent.h5", "values", (3,))
        file.create_virtual_dataset(name, layout)


@pytest.mark.parametrize("reference", ["external link", "external storage", "virtual dataset"])
@pytest.mark.parametrize(
    ("format_name", "name"),
    [
        ("robomimic", "data/demo_0/rewards"),
        ("robomimic", "data/demo_0/next_obs/image"),
        ("robomimic", "data/demo_0/obs"),
        ("minari", "episode_0/terminations"),
        ("minari", "episode_0/observations/pixels"),
        ("episode", "rewards"),
    ],
)
def test_reference_to_another_file_is_rejected_by_name(tmp_path, format_name, name, reference):
    path, read_episodes = create_hdf5_file(tmp_path, format_name)
    with h5py.File(path, "a") as file:
        del file[name]
        add_external_reference(file, name, reference)
    with pytest.raises(UserError, match=f"{name}.*{reference}"):
        read_episodes()


@pytest.mark.parametrize("locking", [None, True, False, "best-effort"])
@pytest.mark.parametrize("format_name", ["robomimic", "minari", "episode"])
def test_file_is_read_while_process_has_it_open(tmp_path, format_name, locking):
    path, read_episodes = create_hdf5_file(tmp_path, format_name)
    with h5py.File(path, "r", locking=locking) as file:
        assert read_episodes()[0].rewards[0] == 1
        assert len(file) > 0
