"""The schema of model.json in the current format."""

import hashlib
import json
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import ConfigDict, StringConstraints, TypeAdapter

from worldmodel_env.model import ModelCard

FORMAT_VERSION = 2
METADATA_FILE_NAME = "model.json"
WEIGHTS_FILE_NAME = "weights.safetensors"


@dataclass(frozen=True)
class Metadata:
    """The top-level object of model.json."""

    __pydantic_config__ = ConfigDict(extra="forbid")

    format: int
    """The format version."""
    weights_sha256: str
    """The checksum of the weights file."""
    fingerprint: Annotated[str, StringConstraints(pattern="^[0-9a-f]{16}$")]
    """The value of `WorldModel.fingerprint`. It is stored so that it survives changes to the hash function."""
    fingerprint_checksum: str
    """The checksum of the stored values that `fingerprint` was assigned to. It detects manual edits."""
    card: ModelCard


_METADATA_ADAPTER = TypeAdapter(Metadata)
_CARD_ADAPTER = TypeAdapter(ModelCard)


def serialize_metadata(card: ModelCard, fingerprint: str, weights: bytes) -> bytes:
    """Return the contents of model.json for a model whose weights file holds `weights`."""
    weights_sha256 = hashlib.sha256(weights).hexdigest()
    stored_card = json.loads(_CARD_ADAPTER.dump_json(card))
    fingerprint_checksum = compute_fingerprint_checksum(stored_card, weights_sha256)
    metadata = Metadata(FORMAT_VERSION, weights_sha256, fingerprint, fingerprint_checksum, card)
    return _METADATA_ADAPTER.dump_json(metadata, indent=1) + b"\n"


def parse_metadata(document: dict[str, Any]) -> Metadata:
    """Validate the decoded JSON of model.json. Raise ValueError if it does not match the schema."""
    return _METADATA_ADAPTER.validate_python(document)


def parse_card(stored_card: dict[str, Any]) -> ModelCard:
    """Validate the "card" object of model.json. Raise ValueError if it does not match the schema."""
    return _CARD_ADAPTER.validate_python(stored_card)


def compute_fingerprint_checksum(stored_card: dict[str, Any], weights_sha256: str) -> str:
    """Hash the stored values that can affect an observation.

    The input is the JSON as it is stored, not the settings classes. The result therefore does not
    depend on the names, fields or defaults of the version that reads the file.
    """
    architecture = stored_card["architecture"]
    values = [weights_sha256, architecture["perception"], architecture["motion_gain"]]
    # Some JSON tools rewrite 4.0 as 4 or reorder keys, neither of which is an edit.
    canonical_values = json.loads(json.dumps(values), parse_int=float)
    return hashlib.sha256(json.dumps(canonical_values, sort_keys=True).encode()).hexdigest()
