import sys

import pytest

from worldmodel_env.checkpoints import PRETRAINED_DIRECTORY, load
from worldmodel_env.errors import MissingDependencyError
from worldmodel_env.worlds import WORLDS


@pytest.fixture
def without_hub(tmp_path, monkeypatch):
    """Work in an empty directory, and make the import of huggingface_hub fail."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)


@pytest.mark.parametrize("name", WORLDS)
def test_shipped_model_is_at_most_5_mb(name):
    num_bytes = sum(path.stat().st_size for path in (PRETRAINED_DIRECTORY / name).iterdir())
    assert 0 < num_bytes <= 5_000_000


def test_unknown_model_error_lists_shipped_names():
    with pytest.raises(FileNotFoundError, match="causalworld-push"):
        load("causalworld-pull")


def test_typo_in_local_path_is_not_looked_up_on_hub(tmp_path, without_hub):
    (tmp_path / "runs").mkdir()
    with pytest.raises(FileNotFoundError, match="no model 'runs/mien'"):
        load("runs/mien")


def test_repository_without_hub_package_gives_install_command(without_hub):
    with pytest.raises(MissingDependencyError, match=r"'owner/name'.*pip install huggingface_hub"):
        load("owner/name")
