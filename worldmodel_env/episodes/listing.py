"""Lists file and group names in natural order, in which frame2 precedes frame10."""

import re
from collections.abc import Iterable
from pathlib import Path


def sort_naturally[Item: (str, Path)](items: Iterable[Item]) -> list[Item]:
    """Sort names or paths, comparing runs of digits as integers and ignoring case."""
    return sorted(items, key=lambda item: (_tokenize_name(str(item)), str(item)))


def list_visible_entries(directory: Path) -> list[Path]:
    """Return the entries of `directory` in natural order, except hidden files and macOS metadata."""
    entries = [entry for entry in directory.iterdir() if not entry.name.startswith((".", "__MACOSX"))]
    return sort_naturally(entries)


def _tokenize_name(name: str) -> list[str | int]:
    # Text and digits alternate, starting with text, so tokens at the same index have the same type.
    tokens = re.split(r"(\d+)", name)
    return [int(token) if token.isdecimal() else token.casefold() for token in tokens]
