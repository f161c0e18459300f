"""The defaults of format 1, which apply to the settings that a model.json omits."""

import json
from pathlib import Path
from typing import Any

PERCEPTION_DEFAULTS_PATH = Path(__file__).with_name("perception_defaults.json")


def get_perception_settings(card: dict[str, Any]) -> dict[str, Any]:
    """Return "architecture.perception" of a format-1 "card" object, with every key present."""
    defaults = json.loads(PERCEPTION_DEFAULTS_PATH.read_bytes())
    return _fill_defaults(card["architecture"].get("perception", {}), defaults)


def get_dynamics_settings(card: dict[str, Any]) -> dict[str, Any]:
    """Return "architecture.dynamics" of a format-1 "card" object, with its "kind" present."""
    return {"kind": "compas"} | card["architecture"].get("dynamics", {})


def _fill_defaults(settings: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    # The conversion reads only the known keys and branches on the flags, so the schema cannot check either.
    unknown_names = settings.keys() - defaults.keys()
    if unknown_names:
        raise ValueError(f"unknown perception settings {sorted(unknown_names)}")
    filled = defaults | settings
    for name, default in defaults.items():
        if isinstance(default, dict):
            filled[name] = _fill_defaults(filled[name], default)
        elif isinstance(default, bool) and not isinstance(filled[name], bool):
            raise ValueError(f"{name} must be true or false, got {filled[name]!r}")
        elif isinstance(default, float):
            # The fingerprint hashes the repr, in which 4 and 4.0 differ.
            filled[name] = float(filled[name])
    return filled
