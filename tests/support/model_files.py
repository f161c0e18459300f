"""Small stored models, and functions that edit the files of a model."""

import hashlib
import json
import shutil

import safetensors.torch

import worldmodel_env
from support.format1 import FIXTURE_DIRECTORY


def load_variant(name):
    """Load a small model with random weights, by its name in fixtures/format1/variants.json."""
    return worldmodel_env.load(FIXTURE_DIRECTORY / "models" / name)


def copy_variant(name, output_directory):
    """Copy the format-1 files of a variant to `output_directory`, and return that path."""
    return shutil.copytree(FIXTURE_DIRECTORY / "models" / name, output_directory)


def set_metadata_value(model_directory, key_path, value):
    """Set the entry of model.json at the dotted `key_path`."""
    path = model_directory / "model.json"
    document = json.loads(path.read_text())
    *parent_keys, last_key = key_path.split(".")
    parent = document
    for key in parent_keys:
        parent = parent[key]
    parent[last_key] = value
    path.write_text(json.dumps(document))


def replace_weights(model_directory, weights):
    """Write the bytes `weights` as the weights file, with a matching checksum."""
    (model_directory / "weights.safetensors").write_bytes(weights)
    set_metadata_value(model_directory, "weights_sha256", hashlib.sha256(weights).hexdigest())


def edit_tensor(model_directory, name, edit):
    """Replace the stored tensor `name` with `edit(tensor)`, or delete it if that is None."""
    tensors = safetensors.torch.load((model_directory / "weights.safetensors").read_bytes())
    edited_tensor = edit(tensors.pop(name))
    if edited_tensor is not None:
        tensors[name] = edited_tensor.contiguous()
    replace_weights(model_directory, safetensors.torch.save(tensors))
