from unittest import mock

import pytest
import torch

from worldmodel_env.errors import UserError
from worldmodel_env.training import distributed
from worldmodel_env.training.stage_cache import StageCache


def sample_tensors():
    return {"values": torch.rand(3)}


def run_two_stages(directory, first_settings=1, second_settings=2, seed=0):
    """Return the names of the stages that were computed, and the second stage's values."""
    cache = StageCache(directory, seed)
    computed_names = []
    for name, settings in (("first", first_settings), ("second", second_settings)):
        compute = mock.Mock(side_effect=sample_tensors)
        tensors = cache.load_or_compute(name, settings, compute)
        if compute.called:
            computed_names.append(name)
    return computed_names, tensors["values"].tolist()


def test_hit_returns_the_stored_result_without_computing(tmp_path):
    computed_names, values = run_two_stages(tmp_path)
    assert computed_names == ["first", "second"]
    assert run_two_stages(tmp_path) == ([], values)


@pytest.mark.parametrize(
    ("change", "expected_names"),
    [
        ({"second_settings": 3}, ["second"]),
        ({"first_settings": 3}, ["first", "second"]),
        ({"seed": 1}, ["first", "second"]),
    ],
)
def test_change_invalidates_its_stage_and_all_later_stages(tmp_path, change, expected_names):
    run_two_stages(tmp_path)
    computed_names, _ = run_two_stages(tmp_path, **change)
    assert computed_names == expected_names


def test_changed_package_source_invalidates_all_stages(tmp_path):
    run_two_stages(tmp_path)
    with mock.patch("worldmodel_env.training.stage_cache.compute_package_hash", return_value="edited"):
        computed_names, _ = run_two_stages(tmp_path)
    assert computed_names == ["first", "second"]


def test_resumed_stage_has_the_same_seed_and_preserves_the_global_generator(tmp_path):
    initial_state = torch.get_rng_state()
    _, values = run_two_stages(tmp_path)
    next(tmp_path.glob("second-*")).unlink()
    assert run_two_stages(tmp_path) == (["second"], values)
    assert torch.equal(torch.get_rng_state(), initial_state)


def test_stage_seed_depends_on_the_run_seed_and_the_stage_name(tmp_path):
    samples = {
        StageCache(tmp_path, seed).load_or_compute(name, None, sample_tensors)["values"][0].item()
        for seed, name in [(0, "first"), (1, "first"), (0, "second")]
    }
    assert len(samples) == 3


def test_hit_restores_parameters_and_buffers(tmp_path):
    trained = torch.nn.BatchNorm1d(2)

    def train():
        torch.nn.init.constant_(trained.weight, 7)
        trained.running_mean.fill_(5)

    StageCache(tmp_path, 0).load_or_train("stage", None, trained, train)
    restored = torch.nn.BatchNorm1d(2)
    StageCache(tmp_path, 0).load_or_train("stage", None, restored, mock.Mock(side_effect=AssertionError("cache miss")))
    assert restored.weight.tolist() == [7, 7]
    assert restored.running_mean.tolist() == [5, 5]


def test_interrupted_stage_stores_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        StageCache(tmp_path, 0).load_or_compute("stage", None, mock.Mock(side_effect=KeyboardInterrupt))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("num_bytes", [0, 20, -1])
def test_damaged_file_is_named_in_the_error(tmp_path, num_bytes):
    run_two_stages(tmp_path)
    path = next(tmp_path.glob("second-*"))
    path.write_bytes(path.read_bytes()[:num_bytes])
    with pytest.raises(UserError, match=f"{path.name} is damaged.*Delete it"):
        run_two_stages(tmp_path)


def test_changed_process_count_invalidates_all_stages(tmp_path):
    run_two_stages(tmp_path)
    with mock.patch.object(distributed, "get_world_size", return_value=2):
        cache = StageCache(tmp_path, 0)
    compute = mock.Mock(side_effect=sample_tensors)
    cache.load_or_compute("first", 1, compute)
    compute.assert_called_once()


def test_loaded_stage_is_not_memory_mapped(tmp_path):
    tensors = StageCache(tmp_path, 0).load_or_compute("stage", None, lambda: {"values": torch.ones(4096)})
    (path,) = tmp_path.iterdir()
    with path.open("r+b") as stream:
        stream.write(bytes(path.stat().st_size))
    assert torch.equal(tensors["values"], torch.ones(4096))
