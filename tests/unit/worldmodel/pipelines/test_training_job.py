import errno
from pathlib import Path
from unittest import mock

import pytest

from worldmodel.pipelines.training_job import TrainingJob
from worldmodel_env.dynamics import SlotPiSettings
from worldmodel_env.files import create_atomically


@pytest.mark.parametrize(
    ("dynamics", "expected"), [(None, ""), ("compas", " --dynamics compas"), (SlotPiSettings(), " --dynamics CUSTOM")]
)
def test_stored_command_names_dynamics(tmp_path, dynamics, expected):
    job = TrainingJob(tmp_path / "model", "video", dynamics, 3, "cpu")
    assert job.options == f"--preset video --seed 3{expected}"


@pytest.mark.parametrize(
    ("output", "expected"),
    [("empty/", "empty"), ("empty/new/..", "empty"), ("new/../model", "model"), ("link", "empty"), ("dangling", "a/b")],
)
def test_output_is_written_to_resolved_path(tmp_path, monkeypatch, output, expected):
    monkeypatch.chdir(tmp_path)
    Path("empty").mkdir()
    Path("link").symlink_to("empty")
    Path("dangling").symlink_to("a/b")
    job = TrainingJob(output, "tiny", None, 0, "cpu")
    with create_atomically(job.output_directory) as temporary_path:
        temporary_path.mkdir()
        (temporary_path / "result").touch()
    assert Path(expected, "result").exists()
    assert (job.output_directory / "result").exists()
    assert job.log_directory.parent.samefile(tmp_path)


def test_unwritable_parent_is_rejected(tmp_path):
    # Permission bits do not restrict root, who runs the tests in containers.
    with (
        mock.patch.object(Path, "mkdir", side_effect=PermissionError(errno.EACCES, "Permission denied")),
        pytest.raises(PermissionError, match=r"model cannot be written.*Permission denied"),
    ):
        TrainingJob(tmp_path / "model", "tiny", None, 0, "cpu")
