"""The built-in dynamics architectures.

To add one, write a `Dynamics` subclass and a settings class with a unique `kind` tag, `build` and
`get_named_variants` (graph.py is a short example), and add the settings class to `_AnySettings`.
"""

from typing import Annotated, get_args

from pydantic import Field

from worldmodel_env.dynamics.compas import CompasSettings
from worldmodel_env.dynamics.flat import FlatSettings
from worldmodel_env.dynamics.graph import GraphSettings
from worldmodel_env.dynamics.identity import IdentitySettings
from worldmodel_env.dynamics.slotpi import SlotPiSettings
from worldmodel_env.dynamics.transformer import TransformerSettings

_AnySettings = CompasSettings | SlotPiSettings | TransformerSettings | GraphSettings | FlatSettings | IdentitySettings

DynamicsSettings = Annotated[_AnySettings, Field(discriminator="kind")]
"""The settings of any built-in architecture, selected by their `kind` tag."""

NAMED_DYNAMICS: dict[str, DynamicsSettings] = {
    name: settings
    for settings_class in get_args(_AnySettings)
    for name, settings in settings_class.get_named_variants().items()
}
"""The settings that `--dynamics NAME` uses instead of the preset's."""
