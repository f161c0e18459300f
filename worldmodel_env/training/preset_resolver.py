"""Resolves the `preset` and `dynamics` arguments of a training run to a Preset."""

import inspect
from pathlib import Path
from typing import Any

from worldmodel_env.dynamics import NAMED_DYNAMICS, CompasSettings, Dynamics, DynamicsSettings
from worldmodel_env.episodes import Episodes
from worldmodel_env.errors import UserError
from worldmodel_env.training.presets import PRESETS, Preset, list_default_presets, select_default_preset
from worldmodel_env.training.presets.settings_file import apply_overrides, find_variants, read_settings_file

DYNAMICS_NAMES = ("compas", *NAMED_DYNAMICS)
PRESET_NAMES = ("default", *PRESETS)


class PresetResolver:
    """Applies `dynamics`, and then the overrides of a settings file, to a base preset.

    The constructor rejects every error that does not depend on the episodes.

    Args:
        preset: A preset's name, the path of a TOML settings file, or a Preset.
        dynamics: A name, a dynamics settings instance, a Dynamics subclass, or None for the base preset's dynamics.
    """

    def __init__(self, preset: str | Path | Preset, dynamics: str | DynamicsSettings | type[Dynamics] | None) -> None:
        _check_dynamics(dynamics)
        self.dynamics = dynamics
        self.path: Path | None = None
        self.overrides: dict[str, Any] = {}
        if isinstance(preset, str | Path) and Path(preset).suffix.lower() == ".toml":
            self.path = Path(preset).expanduser()
            self.overrides = read_settings_file(self.path)
            preset = self.overrides.pop("base", "default")
        if not isinstance(preset, Preset) and preset not in PRESET_NAMES:
            raise UserError(f"There is no preset {preset!r}. Choose one of {', '.join(PRESET_NAMES)}, or a .toml file.")
        self.base = preset if isinstance(preset, Preset) else PRESETS.get(str(preset))
        self.validate()

    def validate(self, env_id: str | None = None, frame_size: int | None = None, has_proprio: bool = True) -> None:
        """Raise UserError unless the arguments are valid for at least one possible base preset.

        Args:
            env_id: The world name or Gymnasium id of the env to record, if known. It narrows the default preset.
            frame_size: The side of the frames to record, in pixels, if known.
            has_proprio: False if the episodes to record are known to have no proprioception.
        """
        bases = list_default_presets(env_id) if self.base is None else [self.base]
        errors = []
        for base in bases:
            try:
                preset = self._apply_arguments(base)
                if frame_size is not None:
                    _check_patch_size(preset, frame_size)
                _check_distance_reward(preset, has_proprio)
            except UserError as error:
                errors.append(error)
            else:
                return
        raise errors[0]

    def resolve(self, episodes: Episodes) -> Preset:
        """Return the preset for training on `episodes`."""
        preset = self._apply_arguments(self.base or select_default_preset(episodes))
        if len(episodes) > 0:
            _check_distance_reward(preset, has_proprio=episodes.read_header(0).proprio_size > 0)
        return preset

    def _apply_arguments(self, base: Preset) -> Preset:
        try:
            preset = base.with_dynamics(self._select_dynamics(base.architecture.dynamics))
        except ValueError as error:
            raise UserError(f"dynamics={self.dynamics!r} is incompatible with the preset: {error}") from error
        try:
            preset = apply_overrides(preset, self.overrides)
            self._check_dynamics_overrides(preset)
        except UserError as error:
            raise UserError(f"In {self.path}: {error}") from error
        return preset

    def _check_dynamics_overrides(self, preset: Preset) -> None:
        """Reject a settings file that contradicts the `dynamics` argument."""
        overrides = self.overrides.get("architecture", {}).get("dynamics")
        if self.dynamics is None or not overrides:
            return
        if isinstance(self.dynamics, type):
            raise UserError(
                f"architecture.dynamics sets {', '.join(overrides)}, which cannot apply to "
                f"the class {self.dynamics.__qualname__}. Remove that table, or the dynamics argument."
            )
        settings = preset.architecture.dynamics
        if settings.kind != self._select_dynamics(settings).kind:
            raise UserError(
                f"architecture.dynamics.kind={settings.kind!r} contradicts dynamics={self.dynamics!r}. "
                "Remove one of them."
            )

    def _select_dynamics(self, base_settings: DynamicsSettings) -> DynamicsSettings:
        if self.dynamics is None or isinstance(self.dynamics, type):
            return base_settings
        if self.dynamics == "compas":
            return base_settings if isinstance(base_settings, CompasSettings) else CompasSettings()
        return NAMED_DYNAMICS[self.dynamics] if isinstance(self.dynamics, str) else self.dynamics


def _check_patch_size(preset: Preset, frame_size: int) -> None:
    patch_size = preset.architecture.perception.features.patch_size
    if frame_size % patch_size != 0:
        raise UserError(
            f"architecture.perception.features.patch_size must divide frame size {frame_size}, got {patch_size}."
        )


def _check_distance_reward(preset: Preset, has_proprio: bool) -> None:
    if preset.architecture.reward_head == "distance" and not has_proprio:
        raise UserError(
            "architecture.reward_head='distance' requires proprio, but the episodes have none. "
            "Set it to 'mlp', or record with --proprio."
        )


def _check_dynamics(dynamics: object) -> None:
    if isinstance(dynamics, type) and issubclass(dynamics, Dynamics):
        _check_dynamics_class(dynamics)
        return
    if isinstance(dynamics, Dynamics):
        name = type(dynamics).__qualname__
        raise UserError(f"dynamics is an instance of {name}. Pass the class, which training constructs itself.")
    is_settings = type(dynamics) in find_variants(DynamicsSettings).values()
    if not is_settings and dynamics not in (None, *DYNAMICS_NAMES):
        raise UserError(
            f"There is no dynamics {dynamics!r}. Choose one of {', '.join(DYNAMICS_NAMES)}. "
            "From Python, a Dynamics subclass or a settings instance such as SlotPiSettings() is also valid."
        )


def _check_dynamics_class(dynamics_class: type[Dynamics]) -> None:
    name = dynamics_class.__qualname__
    if inspect.isabstract(dynamics_class):
        method_names = ", ".join(sorted(dynamics_class.__abstractmethods__))
        raise UserError(f"The dynamics class {name} is abstract. Implement {method_names}.")
    try:
        inspect.signature(dynamics_class).bind("sizes")
    except TypeError as error:
        raise UserError(f"The dynamics class {name} must be constructible as {name}(sizes): {error}.") from error
