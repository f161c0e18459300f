"""Removes local paths from env keyword arguments, which are stored in episodes and in shareable models."""

import hashlib
import os
import re
from collections.abc import Mapping
from typing import Any

PATH_PLACEHOLDER_PATTERN = re.compile(r"<path:[0-9a-f]{8}>")
"""Replaces a path. The truncated digest distinguishes two paths without revealing either."""

_PATH_TYPE_NAMES = ("PosixPath", "WindowsPath", "PurePosixPath", "PureWindowsPath")
"""Stored files may contain only the type name of a `pathlib` object."""
_EXTENSIONS = (
    "bin|cfg|ckpt|csv|dae|db|gif|glb|gltf|gz|h5|hdf5|ini|jpe?g|jsonl?|log|mjb|mjcf|mp4|np[yz]|obj|onnx|parquet|pkl|"
    "ply|png|pth?|py|rom|safetensors|sdf|stl|tar|toml|txt|urdf|usd[acz]?|wad|xml|ya?ml|zip"
)
_PATH_SYNTAX = re.compile(
    rf"""
    (?:^|[\s=:,;"'(\[])                      # At the start, or embedded as in --scene=/data/scene:
    (?: /+[^\s/>]                            # absolute
      | (?:~[\w.-]*|\.\.?|\$\{{?\w+\}}?)/    # home, relative or under an environment variable
      | [a-z]:[/\\]                          # Windows drive
    )
    | ^~$
    | [\w.%~]\\[\w.]                         # Windows separator
    | \w/(?:[^/\s]+/|$)                      # two separators, or a trailing one
    | /[^/]*\.[a-z]\w{{0,7}}$                # a separator and any extension
    | \w\.(?:{_EXTENSIONS})\b(?![.:]\w)      # a file name
    """,
    re.VERBOSE | re.IGNORECASE,
)
_PATH_KEYWORD = re.compile(r"(?:path|dir|directory|folder|file|filename|root)s?$", re.IGNORECASE)
_REMOTE_URL = re.compile(r"\b(?:https?|s3|gs|tcp|wss?)://\S+", re.IGNORECASE)
_ENV_ID = re.compile(r"(?:[\w.]+:)?(?:[\w-]+/)+[\w.-]+-v\d+")


def redact_paths(value: Any) -> Any:
    """Replace every local path in `value` with a placeholder such as `<path:1a2b3c4d>`. Idempotent.

    Args:
        value: A string, a path object, or mappings, lists and tuples nested to any depth. Keys are redacted too.

    Returns:
        A copy of `value`. A string that contains a path is replaced entirely. Other values are unchanged.
    """
    return _redact_value(value, keyword="")


def is_same_value(first: Any, second: Any) -> bool:
    """Return whether two stored keyword values are equal, where either may be redacted."""
    if isinstance(first, Mapping) and isinstance(second, Mapping):
        first_items = {redact_paths(key): item for key, item in first.items()}
        second_items = {redact_paths(key): item for key, item in second.items()}
        if first_items.keys() != second_items.keys():
            return False
        return all(is_same_value(item, second_items[key]) for key, item in first_items.items())
    if isinstance(first, list | tuple) and isinstance(second, list | tuple):
        return len(first) == len(second) and all(map(is_same_value, first, second, strict=True))
    if isinstance(first, str) and isinstance(second, str):
        return first == second or _is_placeholder_for(first, second) or _is_placeholder_for(second, first)
    return bool(first == second)


def _redact_value(value: Any, keyword: str) -> Any:
    if isinstance(value, Mapping):
        return {redact_paths(key): _redact_value(item, str(key)) for key, item in value.items()}
    if isinstance(value, list):
        return [_redact_value(item, keyword) for item in value]
    if isinstance(value, tuple):
        return tuple(_redact_value(item, keyword) for item in value)
    if isinstance(value, os.PathLike) or (isinstance(value, str) and _contains_path(value, keyword)):
        return _create_placeholder(os.fsdecode(value))
    return value


def _contains_path(text: str, keyword: str) -> bool:
    """Return whether `text`, the value of the argument `keyword`, contains a local path."""
    text = _REMOTE_URL.sub("", text)
    has_path_keyword = _PATH_KEYWORD.search(keyword) is not None
    if _ENV_ID.fullmatch(text) and not has_path_keyword and not os.path.lexists(text):
        return False
    if _PATH_SYNTAX.search(text):
        return True
    # Syntax cannot tell "assets/meshes" from "left/right"; the keyword and the file system can.
    if "/" in text:
        return has_path_keyword or os.path.lexists(text)
    return has_path_keyword and os.path.lexists(text)


def _create_placeholder(path: str) -> str:
    digest = hashlib.sha256(path.encode(errors="backslashreplace")).hexdigest()
    return f"<path:{digest[:8]}>"


def _is_placeholder_for(placeholder: str, text: str) -> bool:
    if text in _PATH_TYPE_NAMES:
        return PATH_PLACEHOLDER_PATTERN.fullmatch(placeholder) is not None
    return placeholder == _create_placeholder(text)
