"""The logic behind the commands."""
