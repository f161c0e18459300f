"""The base class of the built-in worlds, which implements the Gymnasium interface."""

import copy
from abc import ABC, abstractmethod
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

import gymnasium
import numpy as np
from gymnasium import spaces

from collectors.policies import Observation
from worldmodel_env.errors import UserError
from worldmodel_env.spaces import ActionSpec

Info = dict[str, Any]


class _EpisodeLog(NamedTuple):
    """The inputs that reproduce the current episode."""

    rng_state: Any
    options: Info | None
    actions: list[np.ndarray]


class Simulator(gymnasium.Env[Any, Any], ABC):
    """An env with Dict(pixels, proprio) observations.

    A subclass implements `_reset_task`, `_apply_action`, `_render_camera` and `_read_proprio`, and
    its constructor accepts the keywords `masks`, `size` and `render_mode`. It may also implement
    `collectors.experts.ScriptedExpert` and `collectors.goals.Placeable`.

    Args:
        action_space: The action space.
        proprio_space: The space of the "proprio" observation, a flat float32 Box.
        masks: Whether `info["masks"]` holds segmentation labels, uint8 of shape (size, size). The
            background is 0, and `object_names[i]` is i + 1.
        size: Height and width of the "pixels" observation.
        render_mode: "rgb_array" or None.
    """

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    object_names: ClassVar[tuple[str, ...]] = ()
    """Names of the objects in the segmentation masks."""

    reset_options: ClassVar[tuple[str, ...]] = ()
    """The keys that `reset` accepts in `options`."""

    _constructor_args: tuple[Any, ...]
    _constructor_kwargs: dict[str, Any]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        env = super().__new__(cls)
        env._constructor_args = args
        env._constructor_kwargs = kwargs
        return env

    def __init__(
        self,
        action_space: spaces.Space[Any],
        proprio_space: spaces.Box,
        masks: bool,
        size: int,
        render_mode: str | None,
    ) -> None:
        pixels_space = spaces.Box(0, 255, (size, size, 3), np.uint8)
        self.observation_space = spaces.Dict(pixels=pixels_space, proprio=proprio_space)
        self.action_space = action_space
        self.render_mode = render_mode
        self.has_masks = masks
        self.frame_size = size
        self._action_spec = ActionSpec.from_space(action_space)
        self._is_engine_running = False
        self._episode_log: _EpisodeLog | None = None
        self._frame: np.ndarray | None = None

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Observation, Info]:
        """Start an episode, and start the physics engine if it is not running."""
        super().reset(seed=seed)
        unknown_options = [name for name in options or () if name not in self.reset_options]
        if unknown_options:
            raise UserError(
                f"options has the unknown keys {unknown_options}. The valid keys are {list(self.reset_options)}."
            )
        if not self._is_engine_running:
            self._start_engine()
            self._is_engine_running = True
        episode_log = _EpisodeLog(self.np_random.bit_generator.state, copy.deepcopy(options), [])
        info = self._reset_task(options or {})
        self._episode_log = episode_log
        return self._build_observation(info)

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, Info]:
        """Apply an action. The registered `TimeLimit` wrapper truncates the episode."""
        if self._episode_log is None:
            raise gymnasium.error.ResetNeeded("The env has no episode. Call reset() before step().")
        action = self._action_spec.validate(action)
        self._episode_log.actions.append(action)
        reward, terminated, info = self._apply_action(action)
        observation, info = self._build_observation(info | {"task_reward": reward})
        return observation, reward, terminated, False, info

    def render(self) -> Any:
        """Return the latest "pixels" observation, or None without a render mode or an episode."""
        if self.render_mode is None or self._frame is None:
            return None
        return self._frame.copy()

    def close(self) -> None:
        """Stop the physics engine. A later `reset` starts it again."""
        if self._is_engine_running:
            self._stop_engine()
            self._is_engine_running = False
            self._episode_log = None
            self._frame = None

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the env as a new instance that replays the episode: an engine cannot be copied."""
        constructor = partial(type(self), *self._constructor_args, **self._constructor_kwargs)
        return constructor, (), (self.spec, self._np_random, self._episode_log)

    def __setstate__(self, state: tuple[Any, np.random.Generator | None, _EpisodeLog | None]) -> None:
        self.spec, rng, episode_log = state
        if episode_log is not None:
            self.np_random.bit_generator.state = episode_log.rng_state
            self.reset(options=episode_log.options)
            for action in episode_log.actions:
                self.step(action)
        self._np_random = rng

    def _build_observation(self, info: Info) -> tuple[Observation, Info]:
        self._frame, masks = self._render_camera()
        observation = {"pixels": self._frame.copy(), "proprio": self._read_proprio().astype(np.float32)}
        info = info | self._get_state_info()
        if self.has_masks:
            info["masks"] = masks
        return observation, info

    def _start_engine(self) -> None:
        """Acquire the physics engine and the renderer, if the world has any, before the first reset."""

    def _stop_engine(self) -> None:
        """Release the resources of `_start_engine`."""

    @abstractmethod
    def _reset_task(self, options: Info) -> Info:
        """Set the initial state from `self.np_random` and `options` alone, and return `info` entries."""

    @abstractmethod
    def _apply_action(self, action: np.ndarray) -> tuple[float, bool, Info]:
        """Simulate one step of a validated action, and return (reward, terminated, `info` entries)."""

    @abstractmethod
    def _render_camera(self) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the RGB frame, uint8 of shape (size, size, 3), and its masks if `self.has_masks`."""

    @abstractmethod
    def _read_proprio(self) -> np.ndarray:
        """Return the proprioception, with the shape of `proprio_space`."""

    def _get_state_info(self) -> Info:
        """Return the `info` entries of both `reset` and `step`, such as "is_success"."""
        return {}
