"""Slot extractors: one interface, and one file per architecture.

To add an extractor, subclass `BaseExtractorSettings` and `Extractor` in a new file, and add the
settings class to `ExtractorSettings`.
"""

from typing import Annotated

from pydantic import Field

from worldmodel_env.perception.extractors.compas import (
    AutoregressiveRepresentation,
    CompasExtractorSettings,
    GeometricRepresentation,
    LatentRepresentation,
)
from worldmodel_env.perception.extractors.interface import (
    BaseExtractorSettings,
    Extraction,
    Extractor,
    ExtractorState,
    extract_in_chunks,
)
from worldmodel_env.perception.extractors.recurrent import RecurrentExtractorSettings

ExtractorSettings = Annotated[CompasExtractorSettings | RecurrentExtractorSettings, Field(discriminator="kind")]

__all__ = [
    "AutoregressiveRepresentation",
    "BaseExtractorSettings",
    "CompasExtractorSettings",
    "Extraction",
    "Extractor",
    "ExtractorSettings",
    "ExtractorState",
    "GeometricRepresentation",
    "LatentRepresentation",
    "RecurrentExtractorSettings",
    "extract_in_chunks",
]
