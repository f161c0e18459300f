import pytest
import torch

from support.model_files import copy_variant, edit_tensor, load_variant, set_metadata_value
from worldmodel_env.checkpoints import format1, load
from worldmodel_env.errors import UserError


@pytest.fixture
def model_directory(tmp_path):
    return copy_variant("compas-contacts", tmp_path / "model")


@pytest.mark.parametrize(
    ("key_path", "value", "message"),
    [
        ("card", [], "damaged"),
        ("unknown", 1, "damaged"),
        ("card.architecture", "text", "damaged"),
        ("card.architecture.discounts", 0.9, "damaged"),
        ("card.architecture.doubt_width", 13, "does not describe"),
        ("card.architecture.dynamics", None, "damaged"),
        ("card.architecture.dynamics.kind", "unknown", "damaged"),
        ("card.architecture.dynamics.layers", 10**9, "0 to 4096"),
        ("card.architecture.perception.extractor", 3, "damaged"),
        ("card.architecture.perception.unknown", 3, "damaged"),
        ("card.architecture.perception.fine", "no", "fine must be true or false"),
        pytest.param("card.architecture.perception.size_weight", 10**400, "damaged", id="float-overflow"),
        ("card.architecture.perception.features.patch", 0, "does not describe"),
    ],
)
def test_invalid_metadata_is_rejected_by_name(model_directory, key_path, value, message):
    set_metadata_value(model_directory, key_path, value)
    with pytest.raises(UserError, match=rf"model\.json.*{message}"):
        load(model_directory)


def test_truncated_weights_are_rejected_by_name(model_directory):
    path = model_directory / "weights.safetensors"
    path.write_bytes(path.read_bytes()[:1000])
    with pytest.raises(UserError, match=r"weights\.safetensors is damaged"):
        load(model_directory)


@pytest.mark.parametrize("edit", [lambda tensor: tensor.bfloat16(), lambda tensor: None])
def test_unsupported_or_missing_tensor_is_rejected_by_name(model_directory, edit):
    edit_tensor(model_directory, "encoder.slot_units.mean", edit)
    with pytest.raises(UserError, match=r"does not describe weights\.safetensors"):
        load(model_directory)


def test_converted_model_has_no_training_episode_hashes():
    assert load_variant("graph").training_episodes.hashes.shape == (0, 2)


def test_tensors_of_custom_dynamics_keep_their_names():
    tensors = {"dynamics.enter.weight": torch.zeros(1), "starts.age": torch.zeros(1)}
    custom_names = format1.convert_tensors(tensors, {"own_dynamics": "Drift"}).keys()
    builtin_names = format1.convert_tensors(tensors, {"own_dynamics": None}).keys()
    assert "dynamics.enter.weight" in custom_names
    assert "dynamics.enter.weight" not in builtin_names
    assert "initial_states.step_index" in custom_names
