"""Transition models over slots: one interface, and one file for each architecture."""

from worldmodel_env.dynamics.compas import Compas, CompasSettings
from worldmodel_env.dynamics.interface import Dynamics, Memory, Sizes
from worldmodel_env.dynamics.registry import NAMED_DYNAMICS, DynamicsSettings
from worldmodel_env.dynamics.slotpi import SlotPiSettings
from worldmodel_env.dynamics.transformer import TransformerSettings

__all__ = [
    "NAMED_DYNAMICS",
    "Compas",
    "CompasSettings",
    "Dynamics",
    "DynamicsSettings",
    "Memory",
    "Sizes",
    "SlotPiSettings",
    "TransformerSettings",
]
