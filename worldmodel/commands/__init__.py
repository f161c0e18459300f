"""One function per command: its signature, its help text, and a deferred import of its pipeline."""
