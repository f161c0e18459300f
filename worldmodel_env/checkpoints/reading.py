"""Reads and verifies the files of an untrusted model of any format. Nothing in them is executed."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor

from worldmodel_env.checkpoints import format1
from worldmodel_env.checkpoints.metadata import (
    FORMAT_VERSION,
    METADATA_FILE_NAME,
    WEIGHTS_FILE_NAME,
    compute_fingerprint_checksum,
    parse_card,
    parse_metadata,
)
from worldmodel_env.errors import UserError
from worldmodel_env.model import ModelCard

MEBIBYTE = 2**20
MAX_FILE_BYTES = {METADATA_FILE_NAME: MEBIBYTE, WEIGHTS_FILE_NAME: 2048 * MEBIBYTE}
MAX_CAUSE_LENGTH = 300
REMEDY = "Copy the model again from its source, or retrain it."
INVALID_DATA_ERRORS = (
    ArithmeticError,
    AttributeError,
    LookupError,
    RuntimeError,
    TypeError,
    ValueError,
    safetensors.SafetensorError,
)
"""The exceptions that arbitrary JSON values or tensors can cause. RuntimeError includes RecursionError."""


@dataclass(frozen=True)
class Checkpoint:
    """The contents of a model directory, converted to the current format."""

    card: ModelCard
    tensors: dict[str, Tensor]
    fingerprint: str | None
    """None if the files were edited so that the stored fingerprint may no longer apply."""
    num_weight_bytes: int


def read_checkpoint(directory: Path) -> Checkpoint:
    """Read the model in `directory`.

    Raises:
        FileNotFoundError: A file is missing.
        UserError: A file is too large, damaged, or of an unknown format.
    """
    _check_file_sizes(directory)
    metadata_path = directory / METADATA_FILE_NAME
    with _translate_metadata_errors(metadata_path):
        document = json.loads(metadata_path.read_bytes())
        version = document["format"]
    if version == FORMAT_VERSION:
        return _read_current_format(directory, document)
    if version == 1:
        return _read_format1(directory, document)
    raise UserError(
        f"{metadata_path} has format {version!r}, but this version reads formats 1 to {FORMAT_VERSION}. "
        "Upgrade worldmodel-env."
    )


def translate_weights_errors(directory: Path) -> AbstractContextManager[None]:
    """Return a context that reports errors as a mismatch between the two files in `directory`."""
    return _translate_errors(f"{directory / METADATA_FILE_NAME} does not describe {WEIGHTS_FILE_NAME}")


def _read_current_format(directory: Path, document: dict[str, Any]) -> Checkpoint:
    with _translate_metadata_errors(directory / METADATA_FILE_NAME):
        metadata = parse_metadata(document)
        checksum = compute_fingerprint_checksum(document["card"], metadata.weights_sha256)
    tensors, num_weight_bytes = _read_tensors(directory, metadata.weights_sha256)
    fingerprint = metadata.fingerprint if checksum == metadata.fingerprint_checksum else None
    return Checkpoint(metadata.card, tensors, fingerprint, num_weight_bytes)


def _read_format1(directory: Path, document: dict[str, Any]) -> Checkpoint:
    with _translate_metadata_errors(directory / METADATA_FILE_NAME):
        stored_card, weights_sha256 = format1.unpack_metadata(document)
        card = parse_card(format1.convert_card(stored_card))
    stored_tensors, num_weight_bytes = _read_tensors(directory, weights_sha256)
    with translate_weights_errors(directory):
        fingerprint = format1.compute_fingerprint(stored_tensors, stored_card)
        tensors = format1.convert_tensors(stored_tensors, stored_card)
    return Checkpoint(card, tensors, fingerprint, num_weight_bytes)


def _check_file_sizes(directory: Path) -> None:
    for file_name, max_bytes in MAX_FILE_BYTES.items():
        path = directory / file_name
        if not path.is_file():
            raise FileNotFoundError(f"{directory} has no {file_name}, so it is not a complete model. {REMEDY}")
        num_bytes = path.stat().st_size
        if num_bytes > max_bytes:
            raise UserError(f"{path} has {num_bytes} bytes, over the limit of {max_bytes // MEBIBYTE} MiB. {REMEDY}")


def _read_tensors(directory: Path, expected_sha256: str) -> tuple[dict[str, Tensor], int]:
    """Return the tensors of the weights file by name, and its size in bytes."""
    path = directory / WEIGHTS_FILE_NAME
    weights = path.read_bytes()
    if hashlib.sha256(weights).hexdigest() != expected_sha256:
        raise UserError(f"{path} is damaged: its checksum differs from the one in {METADATA_FILE_NAME}. {REMEDY}")
    with translate_weights_errors(directory):
        return safetensors.torch.load(weights), len(weights)


def _translate_metadata_errors(path: Path) -> AbstractContextManager[None]:
    return _translate_errors(f"{path} is damaged or is not model metadata")


@contextmanager
def _translate_errors(summary: str) -> Iterator[None]:
    try:
        yield
    except INVALID_DATA_ERRORS as error:
        cause = " ".join(str(error)[:MAX_CAUSE_LENGTH].split())
        raise UserError(f"{summary} ({cause}). {REMEDY}") from error
