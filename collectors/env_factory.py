"""Creates a real env from a world name, a Gymnasium id or a function."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

import worldmodel_env
from collectors.time_limits import EpisodeLimit
from worldmodel_env.envs.pixels import Pixels
from worldmodel_env.envs.time_limit import NO_TIME_LIMIT
from worldmodel_env.episodes import Source
from worldmodel_env.errors import MissingDependencyError, UserError
from worldmodel_env.observations import FRAME_SIZE, ObservationSelector, create_adapter
from worldmodel_env.opengl import select_headless_backend
from worldmodel_env.redaction import PATH_PLACEHOLDER_PATTERN, is_same_value, redact_paths
from worldmodel_env.worlds import BUILTIN_ENV_IDS, WORLDS

if TYPE_CHECKING:  # Recording does not import torch.
    from worldmodel_env.model import WorldModel

EnvSource = str | Callable[..., gymnasium.Env[Any, Any]]
"""A world name, a Gymnasium id, or a function that creates an env."""

EnvKwargs = Mapping[str, Any] | str | None
"""Keyword arguments of an env, as a mapping or as the text of a JSON object."""


@dataclass(frozen=True)
class EnvFactory:
    """A picklable function that creates an env with Dict(pixels, proprio) observations.

    It holds the env's spec rather than its id, so it works in processes where the id is not registered.
    """

    source: EnvSpec | Callable[..., gymnasium.Env[Any, Any]]
    """The env's spec, or a function that creates it."""

    kwargs: Mapping[str, Any] = field(default_factory=dict)
    """Keyword arguments for `source`."""

    steps: int | None = None
    """The time limit, in steps. None keeps the env's limit, and NO_TIME_LIMIT removes it."""

    masks: bool = False
    """Whether `info` contains segmentation masks. Only built-in worlds provide them."""

    size: int = FRAME_SIZE
    """Height and width of the frames, in pixels."""

    camera: str | None = None
    """Key path of the image in the env's observation. None selects it automatically."""

    proprio: Sequence[str] | None = None
    """Key paths of the proprioception. None selects "proprio", if the observation has that key."""

    training_source: Source | None = None
    """For a model's real env, the source of its training episodes, whose keys the env must use."""

    def __post_init__(self) -> None:
        if self.steps is not None and self.steps < 1 and self.steps != NO_TIME_LIMIT:
            raise UserError(f"steps must be at least 1, got {self.steps}.")
        for key, value in self.kwargs.items():
            if isinstance(value, str) and PATH_PLACEHOLDER_PATTERN.fullmatch(value):
                raise UserError(
                    f"The keyword {key} is {value}, the placeholder of a redacted path. Pass the actual path."
                )
        if self.masks and not self.is_builtin:
            raise UserError(f"masks requires a built-in world ({', '.join(WORLDS)}). Omit masks for other envs.")

    @classmethod
    def from_name(cls, env: EnvSource, kwargs: EnvKwargs = None, **settings: Any) -> EnvFactory:
        """Create the factory of an env that the user specified.

        Args:
            env: A world name, a Gymnasium id, "module:Id", or a function that creates an env.
            kwargs: Keyword arguments of the env.
            **settings: Other fields of the factory.
        """
        source = _find_env_spec(env) if isinstance(env, str) else env
        return cls(source, _parse_env_kwargs(kwargs), **settings)

    @classmethod
    def from_model(
        cls, model: WorldModel, env: EnvSource | None = None, kwargs: EnvKwargs = None, **settings: Any
    ) -> EnvFactory:
        """Create the factory of a model's real env, with the camera and time limit of its episodes.

        An env id or keyword from a model file could execute code. The stored id is therefore used
        only for a built-in world, and the stored keywords are never used.

        Args:
            model: The model that will observe the env.
            env: The real env. Required unless the model was trained on a built-in world.
            kwargs: Keyword arguments of the env.
            **settings: Other fields of the factory.
        """
        training_source = model.card.source
        if env is None and training_source.env_id not in BUILTIN_ENV_IDS:
            raise UserError(
                f"The model was trained on {training_source.env_id or 'an env without an id'}, "
                "which is not a built-in world. Name the env with env= or --env."
            )
        kwargs = _parse_env_kwargs(kwargs)
        if settings.get("steps") is None and "max_episode_steps" not in kwargs:
            settings["steps"] = training_source.time_limit
        settings |= {
            "size": model.card.frame_size,
            "camera": training_source.camera,
            "proprio": training_source.proprio,
            "training_source": training_source,
        }
        factory = cls.from_name(env or str(training_source.env_id), kwargs, **settings)
        factory._check_training_kwargs(training_source)
        return factory

    @property
    def is_builtin(self) -> bool:
        """Whether the env is a built-in world."""
        return isinstance(self.source, EnvSpec) and self.source.id in BUILTIN_ENV_IDS

    def __call__(self) -> gymnasium.Env[Any, Any]:
        """Create the env, with Dict(pixels, proprio) observations."""
        env = self.make_raw_env()
        try:
            return Pixels(env, self.size, self._select_camera(env), self.proprio)
        except ValueError:
            env.close()
            raise

    def make_raw_env(self) -> gymnasium.Env[Any, Any]:
        """Create the env with its original observations, and with rendering if they have no image.

        Its `get_wrapper_attr("_max_episode_steps")` is the time limit, or None if there is none.
        """
        time_limit = self.steps
        if time_limit is None and isinstance(self.source, EnvSpec):
            time_limit = self.kwargs.get("max_episode_steps")
        # The env may truncate before a model's limit, as it did in the model's training episodes.
        training_limit = None if self.training_source is None else self.training_source.time_limit
        is_user_limit = time_limit not in (None, training_limit)
        make_probe_env = self._make_env_with_images if is_user_limit else None
        return EpisodeLimit(self._make_env_with_images(), time_limit, make_probe_env)

    def describe_observation(self) -> dict[str, Any]:
        """Create the env once, and report which keys of its observation are recorded.

        Returns:
            "image" is the camera's key path, or "render()". "kept" and "dropped" are lists of key
            paths, in which "observation" denotes an observation without keys.
        """
        with closing(self()) as env:
            return env.get_wrapper_attr("selector").describe_keys()

    def check_compatible(self, model: WorldModel) -> EnvFactory:
        """Return this factory if its simulator is installed and its spaces match those of `model`."""
        worldmodel_env.Encoded(self.make_raw_env(), model).close()
        return self

    def _check_training_kwargs(self, training_source: Source) -> None:
        """Require a value for each keyword that differed from its default during training."""
        if not isinstance(self.source, EnvSpec) or self.is_builtin or self.source.id != training_source.env_id:
            return
        default_kwargs = serialize_env_kwargs(self.source.kwargs)
        missing_kwargs = {
            key: value
            for key, value in training_source.env_kwargs.items()
            if key not in self.kwargs and not is_same_value(default_kwargs.get(key), value)
        }
        if missing_kwargs:
            raise UserError(
                f"The model was trained on {self.source.id} with the keywords {json.dumps(missing_kwargs)}. "
                "Pass them again, with the same or other values: as keywords in Python, or with --kwargs."
            )

    def _make_env_with_images(self) -> gymnasium.Env[Any, Any]:
        if self.is_builtin:
            return self._make_env(size=self.size, masks=self.masks)
        env = self._make_env()
        render_modes = (env.metadata or {}).get("render_modes", ())
        can_enable_rendering = isinstance(self.source, EnvSpec) and "rgb_array" in render_modes
        if can_enable_rendering and env.render_mode != "rgb_array" and self._create_view(env).camera is None:
            env.close()
            env = self._make_env(render_mode="rgb_array")
        return env

    def _make_env(self, **extra_kwargs: Any) -> gymnasium.Env[Any, Any]:
        select_headless_backend()
        kwargs = {**self.kwargs, **extra_kwargs}
        try:
            if isinstance(self.source, EnvSpec):
                return gymnasium.make(self.source, **kwargs)
            return self.source(**kwargs)
        except TypeError as error:
            if not self.kwargs:
                raise
            raise UserError(
                f"The env cannot be created with kwargs={dict(self.kwargs)}: {error}. Check the keywords."
            ) from error

    def _create_view(self, env: gymnasium.Env[Any, Any]) -> ObservationSelector:
        observation_space = create_adapter(env).observation_space
        return ObservationSelector(observation_space, self.camera, self.proprio, can_render=True, env=env)

    def _select_camera(self, env: gymnasium.Env[Any, Any]) -> str | None:
        """Prefer a nested camera or a frame stack to `render()`, and name it for the episode header."""
        view = self._create_view(env)
        if view.camera is None and self.training_source is None:
            return view.preferred_camera
        return self.camera


def serialize_env_kwargs(kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """Convert `kwargs` to JSON values, with local paths redacted and other objects as type names."""

    def convert_value(value: Any) -> Any:
        if hasattr(value, "tolist"):
            return redact_paths(value.tolist())
        return type(value).__name__

    text = json.dumps(redact_paths(kwargs), default=convert_value, skipkeys=True)
    return json.loads(text, parse_constant=str)


def _parse_env_kwargs(kwargs: EnvKwargs) -> dict[str, Any]:
    try:
        mapping = json.loads(kwargs) if isinstance(kwargs, str) else kwargs or {}
        return dict(**mapping)  # Unpacking rejects anything but a mapping with string keys.
    except (ValueError, TypeError) as error:
        raise UserError(f"""kwargs must be a JSON object, such as '{{"g": 9.8}}', got {kwargs!r}.""") from error


def _find_env_spec(name: str) -> EnvSpec:
    if name in WORLDS:
        name = WORLDS[name].pixels_id
    module_name, _, env_id = name.rpartition(":")
    if module_name:
        try:
            import_module(module_name)
        except ImportError as error:
            raise MissingDependencyError(
                f"env is {name!r}, but {module_name} cannot be imported ({error}). Install it, or correct the name."
            ) from error
    try:
        return gymnasium.spec(env_id)
    except gymnasium.error.Error as error:
        raise UserError(f"{error} Pass a Gymnasium id, module:Id, or a world: {', '.join(WORLDS)}.") from error
