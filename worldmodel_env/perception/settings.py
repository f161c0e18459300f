"""The architecture of perception."""

from dataclasses import field, replace
from typing import Any, Literal

from torch import Tensor

from worldmodel_env.perception.extractors import CompasExtractorSettings, ExtractorSettings
from worldmodel_env.perception.features import FeatureSettings
from worldmodel_env.validation import Dimension, DimensionOrZero, PositiveFloat, validated_dataclass


@validated_dataclass
class PerceptionSettings:
    """The networks that map frames to slots and slots to images."""

    features: FeatureSettings = field(default_factory=FeatureSettings)
    """The patch features."""
    extractor: ExtractorSettings = field(default_factory=CompasExtractorSettings)
    """The network that maps patch features to slots."""
    feature_decoder_width: Dimension = 32
    """Hidden width of the decoder that reconstructs patch features."""
    num_feature_decoder_layers: Dimension = 1
    """Number of hidden layers of that decoder."""
    image_decoder_width: Dimension = 48
    """Hidden width of the decoder that renders images."""
    tracker_width: DimensionOrZero = 64
    """Hidden width of the filter that tracks geometric slots through occlusions. 0 disables it."""
    size_weight: PositiveFloat = 0.25
    """Scale of a geometric slot's normalized size, relative to 1.0 for its position."""
    shape_weight: PositiveFloat = 0.25
    """Scale of its normalized shape. At 1.0, networks overfit by identifying episodes from shapes."""
    objective: Literal["reconstruction", "auxiliary_losses"] = "reconstruction"
    """The training objective. `auxiliary_losses` adds action, reward and forward prediction."""

    @property
    def uses_auxiliary_losses(self) -> bool:
        """Whether the features and slots also learn from actions and rewards."""
        return self.objective == "auxiliary_losses"

    @property
    def has_tracker(self) -> bool:
        """Whether a tracker filters the slots."""
        return self.extractor.is_geometric and self.tracker_width > 0

    def with_extractor_changes(self, **changes: Any) -> PerceptionSettings:
        """Return a copy in which the named fields of the extractor's settings are replaced."""
        return replace(self, extractor=replace(self.extractor, **changes))

    def with_prototypes(self, prototypes: Tensor) -> PerceptionSettings:
        """Return a copy whose extractor fits `prototypes`, shape (objects, prototypes, channels)."""
        num_objects, num_prototypes, _ = prototypes.shape
        return self.with_extractor_changes(num_slots=num_objects, num_prototypes=num_prototypes)
