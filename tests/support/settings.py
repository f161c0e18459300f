"""Settings files that several test modules share."""

SHORT_TRAINING_SETTINGS = """base = "tiny"
perception = {num_clips = 8, extractor_steps = 10, image_decoder_steps = 5}
architecture = {perception = {extractor = {num_slots = 2}}, dynamics = {num_layers = 1}}
tracker.num_steps = 3
outcome.num_steps = 3
dynamics.num_steps = 3
behavior_cloning.num_steps = 3
uncertainty.num_steps = 3
"""
"""TOML text of a preset that runs every training stage for a few steps."""
