import sys

import numpy as np
import pytest

from support.clips import create_gray_ramp, import_episodes
from worldmodel_env.episodes import Episode, formats
from worldmodel_env.episodes.formats import DataFormat, find_sources
from worldmodel_env.errors import MissingDependencyError, UserError


class NpyFormat(DataFormat):
    name = "npy"
    suffixes = (".npy",)

    def read_episodes(self, path, options):
        yield Episode(options.resize_frames(np.load(path, allow_pickle=False)))


def create_empty_files(directory, *names):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).touch()


def test_registered_format_is_imported(tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "DATA_FORMATS", [*formats.DATA_FORMATS, NpyFormat()])
    np.save(tmp_path / "clip.npy", create_gray_ramp(3))
    (episode,) = import_episodes(tmp_path / "clip.npy")
    assert episode.frames[:, 0, 0, 0].tolist() == [0, 4, 8]


def test_sources_are_found_recursively_in_natural_order(tmp_path):
    create_empty_files(tmp_path, "run10.npz", "run2.MP4", ".hidden.npz", "notes.txt", "frames/0.png", "frames/a.gif")
    create_empty_files(tmp_path, "set/data/metadata.json", "set/data/main_data.hdf5")
    paths = [source.path.relative_to(tmp_path).as_posix() for source in find_sources(tmp_path)]
    assert paths == ["frames", "frames/a.gif", "run2.MP4", "run10.npz", "set/data"]


@pytest.mark.parametrize("name", ["a.mp4", "a.gif", "a.npz", "a.hdf5"])
def test_corrupt_file_is_rejected_by_name(tmp_path, name):
    (tmp_path / name).write_bytes(b"truncated")
    with pytest.raises(UserError, match=f"{name} cannot be imported"):
        import_episodes(tmp_path / name)


@pytest.mark.parametrize(
    ("module", "name", "install_command"),
    [
        ("PIL", "a.gif", "pip install pillow"),
        ("minari.dataset.minari_storage", "data/metadata.json", "pip install minari"),
    ],
)
def test_missing_library_is_reported_with_install_command(tmp_path, monkeypatch, module, name, install_command):
    monkeypatch.setitem(sys.modules, module, None)
    create_empty_files(tmp_path / "input", name)
    with pytest.raises(MissingDependencyError, match=install_command):
        import_episodes(tmp_path / "input")
