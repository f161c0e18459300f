import pytest
import torch

from support.model_files import load_variant
from worldmodel_env.checkpoints import load, save


def test_saved_model_loads_with_equal_card_and_tensors(model, tmp_path):
    save(model, tmp_path / "copy")
    rng_state = torch.get_rng_state()
    loaded_model = load(tmp_path / "copy")
    assert torch.equal(torch.get_rng_state(), rng_state)
    assert loaded_model.card == model.card
    torch.testing.assert_close(loaded_model.state_dict(), model.state_dict(), atol=0, rtol=0)


def test_existing_model_is_not_overwritten(tmp_path):
    model = load_variant("graph")
    save(model, tmp_path / "copy")
    with pytest.raises(FileExistsError, match="not be overwritten"):
        save(model, tmp_path / "copy")


def test_training_episode_hashes_are_stored(tmp_path):
    model = load_variant("graph")
    hashes = torch.tensor([[1, 2], [3, 4], [5, 6]])
    model.training_episodes.add_hashes(hashes)
    save(model, tmp_path / "copy")
    assert torch.equal(load(tmp_path / "copy").training_episodes.hashes, hashes)
