"""The fingerprint function of format 1. Stored agents hold its results, so it must never change."""

import hashlib
from typing import Any

from torch import Tensor

from worldmodel_env.checkpoints.format1.defaults import get_perception_settings


def compute_fingerprint(tensors: dict[str, Tensor], card: dict[str, Any]) -> str:
    """Return the fingerprint of a format-1 model, from its unconverted `tensors` and "card" object."""
    enabled_settings = _list_enabled_settings(get_perception_settings(card))
    digest = hashlib.sha256(repr(enabled_settings).encode())
    for name in sorted(tensors):
        if name.startswith("encoder."):
            digest.update(tensors[name].numpy().tobytes())
    return digest.hexdigest()[:16]


def _list_enabled_settings(settings: dict[str, Any]) -> list[tuple[str, Any]]:
    """Return the (name, value) pairs that are neither False nor 0, recursively and sorted by name."""
    pairs: list[tuple[str, Any]] = []
    for name, value in sorted(settings.items()):
        if isinstance(value, dict):
            pairs.append((name, _list_enabled_settings(value)))
        elif value:
            pairs.append((name, value))
    return pairs
