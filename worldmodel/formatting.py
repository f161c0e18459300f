"""Formats command results and errors for a terminal."""

from typing import Any


def format_result(result: dict[str, Any]) -> str:
    """Return one `key: value` line per entry that is not None. Tables and lists of strings take one line per item."""
    lines = []
    for key, value in result.items():
        if isinstance(value, dict) and value and all(isinstance(row, dict) for row in value.values()):
            lines.append(f"{key}:")
            lines.extend(f"  {name}: {_format_value(row)}" for name, row in value.items())
        elif isinstance(value, list) and value and all(isinstance(item, str) for item in value):
            lines.append(f"{key}:")
            lines.extend(f"  {_format_value(item)}" for item in value)
        elif value is not None:
            lines.append(f"{key}: {_format_value(value)}")
    return "\n".join(lines)


def format_error(error: Exception) -> str:
    """Return the message of `error`, followed by its notes."""
    lines = [*f"error: {error}".splitlines(), *getattr(error, "__notes__", ())]
    return "\n".join(map(_escape_control_characters, lines))


def _format_value(value: Any) -> str:
    if isinstance(value, dict):
        entries = [f"{_format_value(key)} {_format_value(item)}" for key, item in value.items() if item is not None]
        return ", ".join(entries)
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_format_value, value))}]"
    if isinstance(value, float):
        return f"{value:.4g}"
    return _escape_control_characters(str(value))


def _escape_control_characters(text: str) -> str:
    """Text from an untrusted file must not reach the terminal as an escape sequence."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)
