"""Applies the conversion rules of each component to the metadata and the tensors of a format-1 model."""

import re
from typing import Any

from torch import Tensor

from worldmodel_env.checkpoints.format1 import dynamics, heads, perception
from worldmodel_env.checkpoints.format1.defaults import get_dynamics_settings, get_perception_settings

METADATA_KEYS = {"format", "weights_sha256", "card"}


def unpack_metadata(document: dict[str, Any]) -> tuple[dict[str, Any], str]:
    """Return the "card" object and the weights checksum from the decoded JSON of a format-1 model.json."""
    if document.keys() != METADATA_KEYS:
        raise ValueError(f"expected the keys {sorted(METADATA_KEYS)}, got {sorted(document)}")
    return document["card"], document["weights_sha256"]


def convert_card(card: dict[str, Any]) -> dict[str, Any]:
    """Return the current equivalent of the "card" object of a format-1 model.json."""
    architecture = card["architecture"] | {
        "perception": perception.convert_settings(get_perception_settings(card)),
        "dynamics": dynamics.convert_settings(get_dynamics_settings(card)),
    }
    return heads.convert_card(card | {"architecture": architecture})


def convert_tensors(tensors: dict[str, Tensor], card: dict[str, Any]) -> dict[str, Tensor]:
    """Return the current state dict of the format-1 model with these `tensors` and this "card" object."""
    has_custom_dynamics = card.get("own_dynamics") is not None
    converted = heads.create_missing_tensors()
    for name, tensor in tensors.items():
        # The tensor names of a user's class are the user's, even where a rule would match them.
        is_user_defined = has_custom_dynamics and name.startswith("dynamics.")
        converted[name if is_user_defined else _convert_tensor_name(name)] = tensor
    return converted


def _convert_tensor_name(name: str) -> str:
    for component in (perception, dynamics, heads):
        for pattern, replacement in component.TENSOR_RENAMES:
            name = re.sub(pattern, replacement, name)
    return name
