"""Invalid settings and arguments of `fit` are rejected before any file is written."""

import json
import shutil

import pytest
import torch

import worldmodel
import worldmodel_env
from worldmodel_env.checkpoints import PRETRAINED_DIRECTORY
from worldmodel_env.dynamics import Compas, Dynamics, Sizes, SlotPiSettings
from worldmodel_env.dynamics.identity import IdentityDynamics


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"dynamics": IdentityDynamics(Sizes(1, 1, 1))}, "instance of IdentityDynamics"),
        ({"dynamics": Dynamics}, "abstract. Implement step"),
        ({"dynamics": Compas}, r"constructible as Compas\(sizes\)"),
        ({"dynamics": torch.nn.Linear}, "no dynamics"),
        ({"dynamics": SlotPiSettings}, "no dynamics"),
        ({"preset": {"discount": 0.5}}, "no preset"),
        ({"seed": -1}, "seed.* -1"),
        ({"seed": 0.5}, "seed.* 0.5"),
    ],
)
def test_fit_rejects_invalid_arguments_before_recording(working_directory, arguments, message):
    with pytest.raises(ValueError, match=message):
        worldmodel.fit("Corridor-v0", "model", **arguments)
    assert list(working_directory.iterdir()) == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("architecture.discount = 1.5", r"architecture.discount must be a finite number in \[0, 1\), got 1.5"),
        ("architecture.discount = 1", "architecture.discount must be"),
        ("architecture.dicsount = 0.5", "no setting architecture.dicsount"),
        (
            "architecture.dynamics.num_heads = 0",
            "architecture.dynamics.num_heads must be an integer from 1 to 4096, got 0",
        ),
        ("architecture.perception.extractor.width = 33", "width must be a multiple of num_heads"),
        ("architecture.perception.features.dino_channels = 385", "from 0 to 384"),
        (
            "architecture = {reward_head = 'distance', uses_proprio = false}",
            "reward_head='distance' requires uses_proprio=True",
        ),
        ("outcome.prioritized_fraction = 1.1", r"outcome.prioritized_fraction must be a finite number in \[0, 1\]"),
        ("outcome.learning_rate = nan", "outcome.learning_rate must be a finite number above 0, got nan"),
        ("actor.num_steps = 0", "actor.num_steps must be"),
        ("ood.adversary.gae_lambda = 1.5", "ood.adversary.gae_lambda must be"),
        ("architecture.perception.features.patch_size = 5", "must divide frame size"),
        ("behavior_cloning.best_fraction = 0", "behavior_cloning.best_fraction must be"),
        ("perception.image_decoder_steps = 0", "perception.image_decoder_steps must be"),
        ("uncertainty.ensemble_size = 1", "uncertainty.ensemble_size must be an integer of 2 or more"),
        (
            "dynamics = {skips_first_step = true, sequence_length = 1}",
            "skips_first_step=True requires a sequence_length of 2 or more",
        ),
    ],
)
def test_fit_rejects_invalid_overrides_of_the_default_preset(working_directory, tmp_path, text, message):
    path = tmp_path / "settings.toml"
    path.write_text(text)
    with pytest.raises(ValueError, match=message):
        worldmodel.fit("Corridor-v0", "model", preset=path)
    assert list(working_directory.iterdir()) == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[dynamics]\nstep = 1", "no setting dynamics.step. Choose from num_steps"),
        ("[dynamics]\nlearning_rate = '0,1'", "dynamics.learning_rate is '0,1'"),
        ("[dynamics]\nnum_steps = -1", "dynamics.num_steps must be an integer of 1 or more, got -1"),
        ("dynamics = 1", "as a table"),
        ("architecture.head_width = 100000", "architecture.head_width must be an integer from 1 to 4096, got 100000"),
        ("learning_rate: 1", "is not TOML"),
    ],
)
def test_fit_rejects_an_invalid_settings_file_by_name(tmp_path, text, message):
    path = tmp_path / "custom.toml"
    path.write_text(f'base = "tiny"\n{text}')
    with pytest.raises(ValueError, match=f"custom.toml.*{message}"):
        worldmodel.fit("Corridor-v0", tmp_path / "model", preset=str(path))
    assert list(tmp_path.iterdir()) == [path]


def test_stored_model_with_an_out_of_range_setting_loads(model, tmp_path):
    directory = shutil.copytree(PRETRAINED_DIRECTORY / "causalworld-push", tmp_path / "model")
    path = directory / "model.json"
    metadata = json.loads(path.read_text())
    metadata["card"]["architecture"]["discount"] = 1.5
    path.write_text(json.dumps(metadata))
    assert worldmodel_env.load(directory).fingerprint == model.fingerprint
