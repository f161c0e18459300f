"""Trains policies in imagination."""
