from unittest import mock

import torch

from support.perception import create_bar_frames
from worldmodel_env.perception import (
    CompasExtractorSettings,
    FeatureSettings,
    GeometricRepresentation,
    Perception,
    PerceptionSettings,
    estimate_background,
)
from worldmodel_env.perception.extractors.compas import SlotAttentionLayer
from worldmodel_env.perception.features import compute_patch_colors


def compute_max_position_error(resolution):
    """Return the error, in pixels, of the x position of a bar that moves within one patch."""
    frames = create_bar_frames(range(12, 16))
    background = estimate_background(create_bar_frames([3, 22, 29]), patch_size=4)
    extractor = CompasExtractorSettings(num_slots=1, representation=GeometricRepresentation(resolution=resolution))
    perception = Perception(PerceptionSettings(features=FeatureSettings(dino_channels=0), extractor=extractor), 32)
    perception.background_image = background.flatten(0, 1)
    is_bar = (compute_patch_colors(frames, 4) != compute_patch_colors(background[None], 4)).any(-1)
    attention = torch.stack([~is_bar, is_bar], 1)[None].float()
    with mock.patch.object(SlotAttentionLayer, "forward", lambda _, tokens, keys: (tokens, attention)):
        x_positions = perception(frames[None]).slots[0, :, 0, 0]
    columns = 16 * (x_positions + 1) - 0.5
    return (columns - torch.arange(12, 16)).abs().max()


def test_pixel_resolution_locates_a_thin_object_within_a_patch():
    assert compute_max_position_error("pixel") < 0.05
    assert compute_max_position_error("patch") > 1
