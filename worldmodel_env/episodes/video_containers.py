"""Detects truncated video files from the byte counts that their containers declare."""

import os
import struct
from pathlib import Path
from typing import BinaryIO

HEADER_BYTES = 4096
TAIL_BYTES = 4096
MATROSKA_SIGNATURE = bytes.fromhex("1a45dfa3")
MATROSKA_SEGMENT_ID = bytes.fromhex("18538067")
ASF_SIGNATURE = bytes.fromhex("3026b2758e66cf11")
ASF_FILE_PROPERTIES_ID = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
MP4_BOX_TYPES = {b"ftyp", b"moov", b"mdat", b"moof", b"free", b"skip", b"wide", b"uuid", b"sidx", b"meta", b"mfra"}


def is_truncated(path: Path) -> bool:
    """Return whether the file is shorter than its container declares. False if the size is undeclared."""
    with path.open("rb") as stream:
        return _read_declared_size(stream) > path.stat().st_size


def has_zeroed_tail(path: Path) -> bool:
    """Return whether the file ends in zeros, as a preallocated, unfinished copy does."""
    with path.open("rb") as stream:
        stream.seek(-min(TAIL_BYTES, path.stat().st_size), os.SEEK_END)
        return not any(stream.read())


def _read_declared_size(stream: BinaryIO) -> int:
    """Return the file size in bytes that the container declares, or 0 if it is unknown."""
    header = stream.read(HEADER_BYTES)
    if header.startswith(b"RIFF"):
        return _parse_riff_size(header)
    if header.startswith(ASF_SIGNATURE) and ASF_FILE_PROPERTIES_ID in header:
        return _parse_asf_size(header)
    if header.startswith(MATROSKA_SIGNATURE) and MATROSKA_SEGMENT_ID in header:
        return _parse_matroska_size(header)
    return _sum_mp4_boxes(stream)


def _parse_riff_size(header: bytes) -> int:
    # The size excludes the 8 bytes of the signature and the size field.
    size = int.from_bytes(header[4:8], "little")
    return 0 if size == 0xFFFFFFFF else size + 8


def _parse_asf_size(header: bytes) -> int:
    # The field follows the object's id (16 bytes), the object's size (8) and the file's id (16).
    offset = header.index(ASF_FILE_PROPERTIES_ID) + 40
    return int.from_bytes(header[offset : offset + 8], "little")


def _parse_matroska_size(header: bytes) -> int:
    # A variable-length integer: leading zeros encode its length, and all value bits set mean an unknown size.
    offset = header.index(MATROSKA_SEGMENT_ID) + len(MATROSKA_SEGMENT_ID)
    num_bytes = 9 - header[offset].bit_length()
    value_mask = (1 << (7 * num_bytes)) - 1
    size = int.from_bytes(header[offset : offset + num_bytes]) & value_mask
    return 0 if size == value_mask else offset + num_bytes + size


def _sum_mp4_boxes(stream: BinaryIO) -> int:
    offset = 0
    while True:
        stream.seek(offset)
        box_header = stream.read(16).ljust(16, b"\0")
        size, box_type, extended_size = struct.unpack(">I4sQ", box_header)
        if size == 1:  # The box has a 64-bit size.
            size = extended_size
        if box_type not in MP4_BOX_TYPES or size < 8:
            return offset
        offset += size
