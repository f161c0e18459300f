"""The simulators of the built-in worlds."""
