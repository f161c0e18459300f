import shutil

import pytest
import torch

from support.format1 import Drift
from support.model_files import copy_variant, edit_tensor, load_variant, set_metadata_value
from worldmodel_env.checkpoints import load, save
from worldmodel_env.errors import UserError


@pytest.fixture(scope="module")
def saved_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("saved") / "model"
    save(load_variant("compas-contacts"), directory)
    return directory


@pytest.fixture
def model_directory(saved_directory, tmp_path):
    """A format-2 model that the test may modify."""
    return shutil.copytree(saved_directory, tmp_path / "model")


def flip_bit(data):
    return data[:-9] + bytes([data[-9] ^ 1]) + data[-8:]


@pytest.mark.parametrize(
    ("file_name", "corrupt", "message"),
    [
        ("weights.safetensors", lambda data: data[:1000], "damaged.*Copy the model again"),
        ("weights.safetensors", flip_bit, "damaged"),
        ("model.json", lambda data: data[:100], "damaged.*Copy the model again"),
        ("model.json", lambda data: b"[]", "damaged"),
        ("model.json", lambda data: b"\xff\xfe\xfd", "damaged"),
        ("model.json", lambda data: data.replace(b'"discount"', b'"discounts"'), "damaged"),
        ("model.json", lambda data: data + b" " * 2**20, "over the limit"),
        ("model.json", lambda data: b"[" * 100_000, "damaged"),
    ],
)
def test_corrupt_file_is_rejected_by_name(model_directory, file_name, corrupt, message):
    path = model_directory / file_name
    path.write_bytes(corrupt(path.read_bytes()))
    with pytest.raises(UserError, match=f"{file_name}.*{message}"):
        load(model_directory)


@pytest.mark.parametrize(
    ("key_path", "value", "message"),
    [
        ("format", 99, "format 99.*Upgrade"),
        ("fingerprint", "\x1b[2J", "damaged"),
        ("card", None, "damaged"),
        ("card.frame_size", 112_000, "0 to 1024"),
        ("card.reward_range", [1, 0], "reward_range"),
        ("card.architecture.head_width", 15, "does not describe"),
        ("card.architecture.policy_width", 4000, "more values"),
        ("card.architecture.motion_gain", float("nan"), "motion_gain must be finite"),
        ("card.architecture.dynamics.num_layers", 10**9, "0 to 4096"),
        ("card.architecture.perception.features.patch_size", 0, "does not describe"),
    ],
)
def test_invalid_metadata_is_rejected_by_name(model_directory, key_path, value, message):
    set_metadata_value(model_directory, key_path, value)
    with pytest.raises(UserError, match=rf"model\.json.*{message}"):
        load(model_directory)


@pytest.mark.parametrize(
    ("name", "edit", "message"),
    [
        ("reward_mean", lambda tensor: tensor * torch.nan, "NaN or infinity in reward_mean"),
        ("training_episodes.hashes", lambda tensor: None, "Missing key"),
        ("initial_states.slots", lambda tensor: tensor[1:], "size mismatch"),
        ("initial_states.slots", lambda tensor: tensor.new_zeros(10**12, 0, 0), "size mismatch"),
        ("initial_states.step_index", lambda tensor: tensor[0], "size mismatch"),
        ("initial_states.step_index", lambda tensor: tensor + 1, "step_index must be"),
        ("initial_states.step_index", lambda tensor: tensor - 1, "step_index must be"),
    ],
)
def test_invalid_tensor_is_rejected_by_name(model_directory, name, edit, message):
    edit_tensor(model_directory, name, edit)
    with pytest.raises(UserError, match=rf"weights\.safetensors.*{message}"):
        load(model_directory)


@pytest.mark.parametrize("file_name", ["model.json", "weights.safetensors"])
def test_missing_file_is_reported_by_name(model_directory, file_name):
    (model_directory / file_name).unlink()
    with pytest.raises(FileNotFoundError, match=f"has no {file_name}"):
        load(model_directory)


def test_loaded_model_is_frozen_and_in_evaluation_mode(saved_directory):
    model = load(saved_directory)
    assert not model.training
    assert not any(parameter.requires_grad for parameter in model.parameters())


def test_model_instance_is_returned_as_is(model):
    assert load(model) is model


def test_unavailable_device_is_rejected(saved_directory):
    with pytest.raises(UserError, match="device 'abacus'"):
        load(saved_directory, device="abacus")


def test_custom_dynamics_class_is_required_in_both_formats(tmp_path):
    format1_directory = copy_variant("user-dynamics", tmp_path / "format1")
    format2_directory = tmp_path / "format2"
    save(load(format1_directory, dynamics=Drift), format2_directory)
    assert isinstance(load(format2_directory, dynamics=Drift).dynamics, Drift)
    for directory in (format1_directory, format2_directory):
        with pytest.raises(UserError, match="dynamics=YourClass"):
            load(directory)
