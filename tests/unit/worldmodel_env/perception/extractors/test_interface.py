import copy
from typing import Literal

import pytest
import torch
from torch import nn

from support.perception import create_bar_frames
from worldmodel_env.perception import (
    BaseExtractorSettings,
    CompasExtractorSettings,
    Encoder,
    Extraction,
    Extractor,
    ExtractorState,
    FeatureSettings,
    LatentRepresentation,
    PerceptionSettings,
)
from worldmodel_env.training.optimization import fork_seeded_rng
from worldmodel_env.training.presets import PRESETS
from worldmodel_env.training.stages.perception import compute_extractor_loss
from worldmodel_env.validation import validated_dataclass

EXTRACTOR_SETTINGS = {
    "geometric": CompasExtractorSettings(),
    "latent": CompasExtractorSettings(representation=LatentRepresentation()),
    **{name: PRESETS[name].architecture.perception.extractor for name in ("paper", "paper-recurrent", "paper-statm")},
}


@pytest.mark.parametrize("name", EXTRACTOR_SETTINGS)
@pytest.mark.parametrize("split_index", range(1, 10))
@torch.no_grad()
def test_slots_are_causal_and_independent_of_chunking(split_index, name):
    with fork_seeded_rng(split_index):
        extractor = EXTRACTOR_SETTINGS[name].build(num_channels=5, grid_size=4)
        features = torch.randn(2, 10, 16, 5)

    def extract(chunk, state=None):
        # Each copy of a recurrent extractor samples the same initial slots.
        return copy.deepcopy(extractor)(chunk, state)

    prefix = extract(features[:, :split_index])
    suffix = extract(features[:, split_index:], prefix.state)
    expected = extract(features).slots
    torch.testing.assert_close(torch.cat([prefix.slots, suffix.slots], 1), expected, atol=1e-4, rtol=1e-3)
    assert not torch.equal(extract(features[:, split_index:]).slots, suffix.slots)


class PoolingExtractor(Extractor):
    def __init__(self, settings, num_channels, grid_size):
        super().__init__(settings, num_channels, grid_size)
        self.logit_projection = nn.Linear(num_channels, settings.num_slots)
        self.value_projection = nn.Linear(num_channels, settings.width)

    def forward(self, features, state=None, patch_centroids=None):
        attention = self.logit_projection(features).mT.softmax(2)
        return Extraction(attention @ self.value_projection(features), attention, ExtractorState(0, ()))


@validated_dataclass
class PoolingSettings(BaseExtractorSettings):
    kind: Literal["pooling"] = "pooling"

    def build(self, num_channels, grid_size):
        return PoolingExtractor(self, num_channels, grid_size)


@validated_dataclass
class ExtendedPerceptionSettings(PerceptionSettings):
    """Has the effect of adding PoolingSettings to the ExtractorSettings union."""

    extractor: PoolingSettings


def test_new_extractor_requires_only_its_classes_and_one_registration():
    extractor_settings = PoolingSettings(num_slots=3, width=6)
    settings = ExtendedPerceptionSettings(features=FeatureSettings(dino_channels=0), extractor=extractor_settings)
    with fork_seeded_rng(0):
        encoder = Encoder(settings, frame_size=32, proprio_size=0)
    perception = encoder.perception
    frames = create_bar_frames([3, 22])
    tokens, _ = encoder(frames[None])
    assert tokens.shape == (1, 2, 3, 6)
    assert encoder.decode(tokens[0]).images.shape == frames.shape
    assert perception.segment(frames).shape == (2, 32, 32)

    digest = encoder.compute_digest()
    features = perception.features(frames[None])
    compute_extractor_loss(perception, features, perception.extractor(features)).backward()
    with torch.no_grad():
        for parameter in perception.extractor.parameters():
            parameter.sub_(0.1 * parameter.grad)
    assert encoder.compute_digest() != digest
