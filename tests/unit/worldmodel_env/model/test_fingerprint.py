from dataclasses import replace

import pytest
import torch

from support.model_files import load_variant
from worldmodel_env.model import WorldModel


@pytest.fixture(params=["stored", "computed"])
def small_model(request):
    """A model with a fingerprint that was pinned at load, and the same model without one."""
    loaded_model = load_variant("compas-contacts")
    if request.param == "stored":
        return loaded_model
    new_model = WorldModel(loaded_model.card).requires_grad_(False)
    new_model.load_state_dict(loaded_model.state_dict())
    return new_model


def test_fingerprint_follows_encoder_tensors(small_model):
    original_fingerprint = small_model.fingerprint
    parameter = next(small_model.encoder.perception.extractor.parameters())
    original_values = parameter.clone()
    parameter += 1
    assert small_model.fingerprint != original_fingerprint
    parameter.copy_(original_values)
    assert small_model.fingerprint == original_fingerprint


def test_motion_gain_changes_fingerprint_and_observation_space(small_model):
    original_fingerprint = small_model.fingerprint
    original_space = small_model.observation_space
    architecture = replace(small_model.card.architecture, motion_gain=2.0)
    small_model.card = replace(small_model.card, architecture=architecture)
    assert small_model.fingerprint != original_fingerprint
    assert small_model.observation_space != original_space


@pytest.mark.parametrize("module_name", ["dynamics", "outcome", "actor", "encoder.perception.image_decoder"])
def test_module_that_does_not_affect_observations_keeps_fingerprint(small_model, module_name):
    original_fingerprint = small_model.fingerprint
    for parameter in small_model.get_submodule(module_name).parameters():
        parameter.copy_(torch.ones_like(parameter))
    assert small_model.fingerprint == original_fingerprint


def test_observation_keys_do_not_affect_fingerprint(small_model):
    original_fingerprint = small_model.fingerprint
    source = replace(small_model.card.source, camera="front", proprio=("joints",))
    small_model.card = replace(small_model.card, source=source)
    assert small_model.fingerprint == original_fingerprint
