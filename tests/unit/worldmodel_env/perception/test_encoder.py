"""The digest of an encoder changes if and only if its tokens do."""

from dataclasses import fields, is_dataclass, replace
from typing import get_args, get_type_hints

import numpy as np
import pytest
import torch

from worldmodel_env.errors import UserError
from worldmodel_env.perception import (
    DINO_DIM,
    AutoregressiveRepresentation,
    CompasExtractorSettings,
    Encoder,
    FeatureSettings,
    GeometricRepresentation,
    LatentRepresentation,
    PerceptionSettings,
    RecurrentExtractorSettings,
    features,
)
from worldmodel_env.training.optimization import fork_seeded_rng

FRAME_SIZE = 8
SIZES = {"num_slots": 2, "width": 4, "window": 2}
SMALL = PerceptionSettings(
    features=FeatureSettings(patch_size=2, dino_channels=2, student_width=8),
    extractor=CompasExtractorSettings(**SIZES),
    tracker_width=4,
)
VARIANTS = {
    "geometric": SMALL,
    "pixel": SMALL.with_extractor_changes(num_blocks=1, representation=GeometricRepresentation(resolution="pixel")),
    "latent": SMALL.with_extractor_changes(representation=LatentRepresentation(), position_encoding="learned"),
    "autoregressive": replace(
        SMALL,
        features=replace(SMALL.features, dino_mode="frozen"),
        extractor=CompasExtractorSettings(
            **SIZES, num_blocks=1, representation=AutoregressiveRepresentation(), time_encoding="sinusoidal"
        ),
    ),
    "recurrent": replace(SMALL, extractor=RecurrentExtractorSettings(**SIZES)),
    "statm": replace(SMALL, extractor=RecurrentExtractorSettings(**SIZES, predictor="statm")),
}


@pytest.fixture(autouse=True)
def mock_dino(monkeypatch):
    def compute_mock_features(frames, grid_size, num_blocks):
        generator = torch.Generator().manual_seed(num_blocks)
        return torch.randn(len(frames), grid_size**2, DINO_DIM, generator=generator)

    monkeypatch.setattr(features, "compute_dino_features", compute_mock_features)


def create_encoder(settings, frame_size=FRAME_SIZE):
    with fork_seeded_rng(0):
        return Encoder(settings, frame_size, proprio_size=3).requires_grad_(False)


def compute_tokens(encoder):
    generator = torch.Generator().manual_seed(0)
    frames = torch.randint(256, (1, 4, FRAME_SIZE, FRAME_SIZE, 3), generator=generator, dtype=torch.uint8)
    if encoder.perception.settings.extractor.kind == "recurrent":
        encoder.perception.extractor._rng = np.random.default_rng(0)  # Sample the same initial slots in every call.
    return encoder(frames, torch.randn(1, 4, 3, generator=generator))[0]


def generate_changed_settings(settings):
    """Yield (name, copy) for each change of one field, in `settings` and in its nested settings."""
    for field in fields(settings):
        value = getattr(settings, field.name)
        if is_dataclass(value):
            for name, changed in generate_changed_settings(value):
                yield name, replace(settings, **{field.name: changed})
        elif isinstance(value, str):
            for choice in get_args(get_type_hints(type(settings))[field.name]):
                yield f"{field.name}={choice}", replace(settings, **{field.name: choice})
        else:
            yield field.name, replace(settings, **{field.name: 2 * value})


@pytest.mark.parametrize("variant", VARIANTS)
def test_digest_covers_exactly_the_tensors_that_encoding_reads(variant):
    encoder = create_encoder(VARIANTS[variant])
    digest = encoder.compute_digest()
    tokens = compute_tokens(encoder)
    for name, tensor in encoder.state_dict().items():
        original = tensor.clone()
        # NaN propagates to the tokens from every value that is read.
        tensor.fill_(torch.nan if tensor.is_floating_point() else 100)
        has_same_tokens = torch.equal(compute_tokens(encoder), tokens)
        assert (encoder.compute_digest() == digest) == has_same_tokens, name
        tensor.copy_(original)


@pytest.mark.parametrize("variant", VARIANTS)
def test_digest_covers_exactly_the_settings_that_change_the_tokens(variant):
    encoder = create_encoder(VARIANTS[variant])
    tensors = encoder.state_dict()
    digest = encoder.compute_digest()
    tokens = compute_tokens(encoder)
    for name, settings in generate_changed_settings(VARIANTS[variant]):
        changed_encoder = create_encoder(settings)
        for tensor_name, tensor in changed_encoder.state_dict().items():
            if tensor_name in tensors and tensors[tensor_name].shape == tensor.shape:
                tensor.copy_(tensors[tensor_name])
        has_same_tokens = torch.equal(compute_tokens(changed_encoder), tokens)
        assert (changed_encoder.compute_digest() == digest) == has_same_tokens, name


def test_digest_covers_the_frame_size():
    # No tensor that this variant reads has a shape that depends on the frame size.
    settings = VARIANTS["recurrent"]
    assert create_encoder(settings, 8).compute_digest() != create_encoder(settings, 16).compute_digest()


@pytest.mark.parametrize(
    ("frame_size", "proprio", "message"),
    [
        (FRAME_SIZE, None, r"proprio must have shape \(1, 1, 3\), got None"),
        (FRAME_SIZE, torch.full((1, 1, 3), torch.inf), "NaN or infinity"),
        (4, torch.zeros(1, 1, 3), r"shape \(batch, time, 8, 8, 3\)"),
    ],
)
def test_invalid_inputs_are_rejected(frame_size, proprio, message):
    frames = torch.zeros(1, 1, frame_size, frame_size, 3, dtype=torch.uint8)
    with pytest.raises(UserError, match=message):
        create_encoder(SMALL)(frames, proprio)
