"""Encodes frames as object slots, and decodes slots to images."""

from worldmodel_env.perception.background import estimate_background
from worldmodel_env.perception.dino import (
    DINO_DIM,
    IMAGENET_MEAN,
    IMAGENET_STD,
    NUM_DINO_BLOCKS,
    compute_dino_features,
)
from worldmodel_env.perception.encoder import Encoder, EncoderState
from worldmodel_env.perception.extractors import (
    AutoregressiveRepresentation,
    BaseExtractorSettings,
    CompasExtractorSettings,
    Extraction,
    Extractor,
    ExtractorSettings,
    ExtractorState,
    GeometricRepresentation,
    LatentRepresentation,
    RecurrentExtractorSettings,
)
from worldmodel_env.perception.features import COLOR_CHANNELS, DinoPCA, FeatureSettings, PatchFeatures, normalize_colors
from worldmodel_env.perception.geometry import POSITION_DIM
from worldmodel_env.perception.perception import Perception
from worldmodel_env.perception.prototypes import compute_attention_targets, find_prototypes
from worldmodel_env.perception.settings import PerceptionSettings
from worldmodel_env.perception.visualization import render_segmentation, segment_clip

__all__ = [
    "COLOR_CHANNELS",
    "DINO_DIM",
    "IMAGENET_MEAN",
    "IMAGENET_STD",
    "NUM_DINO_BLOCKS",
    "POSITION_DIM",
    "AutoregressiveRepresentation",
    "BaseExtractorSettings",
    "CompasExtractorSettings",
    "DinoPCA",
    "Encoder",
    "EncoderState",
    "Extraction",
    "Extractor",
    "ExtractorSettings",
    "ExtractorState",
    "FeatureSettings",
    "GeometricRepresentation",
    "LatentRepresentation",
    "PatchFeatures",
    "Perception",
    "PerceptionSettings",
    "RecurrentExtractorSettings",
    "compute_attention_targets",
    "compute_dino_features",
    "estimate_background",
    "find_prototypes",
    "normalize_colors",
    "render_segmentation",
    "segment_clip",
]
