import errno
from pathlib import Path

import pytest

from worldmodel_env.files import (
    check_path_available,
    check_writable,
    create_atomically,
    get_working_directory,
    normalize_output_path,
    write_atomic,
)


def list_names(directory):
    return sorted(path.name for path in directory.iterdir())


def test_file_appears_only_after_successful_write(tmp_path):
    path = tmp_path / "new" / "video.mp4"
    with create_atomically(path) as temporary_path:
        temporary_path.write_text("contents")
        assert temporary_path.suffix == ".mp4"
        assert not path.exists()
    assert path.read_text() == "contents"
    assert list_names(path.parent) == ["video.mp4"]


def test_interrupted_write_keeps_previous_contents(tmp_path):
    path = tmp_path / "result.json"
    write_atomic(path, b"previous")
    with pytest.raises(KeyboardInterrupt), create_atomically(path) as temporary_path:
        temporary_path.write_text("partial")
        raise KeyboardInterrupt
    assert path.read_text() == "previous"
    assert list_names(tmp_path) == ["result.json"]


def test_full_disk_is_reported_and_partial_directory_is_removed(tmp_path):
    with (
        pytest.raises(OSError, match="model was not written") as error_info,
        create_atomically(tmp_path / "model") as temporary_path,
    ):
        temporary_path.mkdir()
        (temporary_path / "weights").touch()
        raise OSError(errno.ENOSPC, "No space left on device")
    assert error_info.value.errno == errno.ENOSPC
    assert list_names(tmp_path) == []


def test_write_follows_symlink(tmp_path):
    link_path = tmp_path / "link"
    link_path.symlink_to(tmp_path / "target")
    write_atomic(link_path, b"contents")
    assert link_path.is_symlink()
    assert (tmp_path / "target").read_text() == "contents"


@pytest.mark.parametrize("name", ["empty", "missing", "missing/nested/model"])
def test_available_path_is_accepted_without_side_effects(tmp_path, name):
    (tmp_path / "empty").mkdir()
    check_path_available(tmp_path / name)
    assert list_names(tmp_path) == ["empty"]


@pytest.mark.parametrize("name", ["model", "model/weights"])
def test_existing_file_or_nonempty_directory_is_rejected(tmp_path, name):
    write_atomic(tmp_path / "model" / "weights", b"")
    with pytest.raises(FileExistsError, match="will not be overwritten"):
        check_path_available(tmp_path / name)


def test_empty_working_directory_is_rejected(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(FileExistsError, match="the working directory"):
        check_path_available(Path())


@pytest.mark.parametrize(
    ("name", "message"),
    [("file/model", "is not a directory"), ("loop/model", "symlink loop"), ("x" * 300 + "/model", "cannot be written")],
    ids=["parent is a file", "symlink loop", "overlong name"],
)
def test_unwritable_path_is_rejected(tmp_path, name, message):
    (tmp_path / "file").touch()
    (tmp_path / "loop").symlink_to(tmp_path / "loop")
    with pytest.raises(OSError, match=message):
        check_writable(tmp_path / name)


def test_output_path_is_resolved_only_without_usable_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert normalize_output_path("runs/model") == Path("runs/model")
    assert normalize_output_path("runs/model/..") == tmp_path / "runs"
    assert normalize_output_path("missing/../model") == tmp_path / "model"


def test_working_directory_is_hidden_sibling(tmp_path):
    assert get_working_directory(tmp_path / "model") == tmp_path / ".model.unfinished"
