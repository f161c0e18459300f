"""Trains a world model from recorded episodes, in cached stages."""
