"""The stored fingerprint of format 2."""

import json
from dataclasses import replace

import pytest

from support.model_files import edit_tensor, load_variant, set_metadata_value
from worldmodel_env.checkpoints import load, save
from worldmodel_env.perception import Encoder


@pytest.fixture
def converted_model():
    """A model whose fingerprint was computed by format 1, and so differs from its digest."""
    return load_variant("compas-motion")


@pytest.fixture
def model_directory(converted_model, tmp_path):
    save(converted_model, tmp_path / "model")
    return tmp_path / "model"


def test_fingerprint_is_stored_and_survives_repeated_round_trips(converted_model, model_directory, tmp_path):
    assert json.loads((model_directory / "model.json").read_text())["fingerprint"] == converted_model.fingerprint
    save(load(model_directory), tmp_path / "copy")
    assert load(tmp_path / "copy").fingerprint == converted_model.fingerprint


def test_fingerprint_survives_change_of_digest_definition(converted_model, model_directory, monkeypatch):
    expected = converted_model.fingerprint
    compute_digest = Encoder.compute_digest
    monkeypatch.setattr(Encoder, "compute_digest", lambda encoder: b"renamed" + compute_digest(encoder))
    model = load(model_directory)
    assert model.fingerprint == expected
    model.encoder.slot_normalizer.mean += 1
    assert model.fingerprint != expected


def test_modified_model_stores_its_new_fingerprint(converted_model, tmp_path):
    old_fingerprint = converted_model.fingerprint
    architecture = replace(converted_model.card.architecture, motion_gain=2.0)
    converted_model.card = replace(converted_model.card, architecture=architecture)
    save(converted_model, tmp_path / "modified")
    assert converted_model.fingerprint != old_fingerprint
    assert load(tmp_path / "modified").fingerprint == converted_model.fingerprint


def test_editing_stored_motion_gain_changes_fingerprint(converted_model, model_directory):
    set_metadata_value(model_directory, "card.architecture.motion_gain", 2.0)
    assert load(model_directory).fingerprint != converted_model.fingerprint


def test_editing_stored_encoder_tensor_changes_fingerprint(converted_model, model_directory):
    edit_tensor(model_directory, "encoder.slot_normalizer.mean", lambda tensor: tensor + 1)
    assert load(model_directory).fingerprint != converted_model.fingerprint


@pytest.mark.parametrize(
    ("key_path", "value"),
    [("card.architecture.caution", 1.0), ("card.source.camera", "front"), ("card.architecture.motion_gain", 4)],
)
def test_edit_without_effect_on_observations_keeps_fingerprint(converted_model, model_directory, key_path, value):
    set_metadata_value(model_directory, key_path, value)
    assert load(model_directory).fingerprint == converted_model.fingerprint
