"""Writes a model in the current format."""

from pathlib import Path

import safetensors.torch

from worldmodel_env.checkpoints.metadata import METADATA_FILE_NAME, WEIGHTS_FILE_NAME, serialize_metadata
from worldmodel_env.files import check_path_available, create_atomically
from worldmodel_env.model import WorldModel


def save(model: WorldModel, output_directory: str | Path) -> None:
    """Write a model atomically.

    Args:
        model: The model, on any device.
        output_directory: The directory to create. An existing model is never overwritten.
    """
    output_directory = Path(output_directory)
    check_path_available(output_directory)
    tensors = {name: tensor.contiguous() for name, tensor in model.state_dict().items()}
    weights = safetensors.torch.save(tensors)
    metadata = serialize_metadata(model.card, model.fingerprint, weights)
    with create_atomically(output_directory) as temporary_directory:
        temporary_directory.mkdir()
        (temporary_directory / WEIGHTS_FILE_NAME).write_bytes(weights)
        (temporary_directory / METADATA_FILE_NAME).write_bytes(metadata)
