from unittest import mock

import numpy as np
import pytest

import worldmodel
from support.clips import create_gray_ramp, import_episodes
from worldmodel_env.episodes import store
from worldmodel_env.errors import UserError


def test_overlapping_paths_are_read_once(tmp_path):
    directory = tmp_path / "runs"
    directory.mkdir()
    np.savez(directory / "a.npz", frames=create_gray_ramp(5))
    assert worldmodel.import_([directory, directory / "a.npz"], tmp_path / "imported")["newly_imported"] == 1


def test_deleted_duplicate_is_restored(tmp_path):
    path = tmp_path / "a.npz"
    np.savez(path, frames=np.stack([create_gray_ramp(5)] * 2))
    import_episodes(path).paths[0].unlink()
    assert len(import_episodes(path)) == 2


def test_output_directory_of_another_camera_is_rejected(tmp_path):
    path = tmp_path / "a.npz"
    np.savez(path, front=create_gray_ramp(5), side=create_gray_ramp(5))
    import_episodes(path, camera="front")
    with pytest.raises(UserError, match=r"differs from the episodes in .*imported"):
        import_episodes(path, camera="side")


def test_episode_is_hashed_once(tmp_path):
    np.savez(tmp_path / "a.npz", frames=create_gray_ramp(5))
    with mock.patch.object(store, "compute_digest", wraps=store.compute_digest) as compute_digest:
        import_episodes(tmp_path / "a.npz")
    assert compute_digest.call_count == 1
