"""Imagined envs, and the wrappers that encode real ones."""
