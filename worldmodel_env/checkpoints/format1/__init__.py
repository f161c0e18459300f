"""Converts format-1 models. No other code knows their setting and tensor names."""

from worldmodel_env.checkpoints.format1.conversion import convert_card, convert_tensors, unpack_metadata
from worldmodel_env.checkpoints.format1.fingerprint import compute_fingerprint

__all__ = ["compute_fingerprint", "convert_card", "convert_tensors", "unpack_metadata"]
