"""Conventions of simulators whose Gymnasium interface does not describe their images or seeds."""

import sys
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from worldmodel_env.observations.wrapper_chain import is_instance_of, list_wrapper_chain

MAX_PALETTE_FRAMES = 4
"""Emulator frames within which an Atari game sets its colors. It equals a step of the v5 envs."""
MIN_RECOLORED_FRACTION = 0.5
"""Fraction of changed pixels above which consecutive Atari frames have different palettes."""
ATARI_NOOP = 0


class Adapter:
    """Reads an env that follows Gymnasium's conventions.

    Args:
        env: The outermost env.
    """

    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        self.env = env
        self.simulator: Any = env.unwrapped
        self._is_closed = False

    @property
    def observation_space(self) -> spaces.Space[Any]:
        """The space of the results of `convert_observation`."""
        return self.env.observation_space

    @property
    def can_render(self) -> bool:
        """Whether `render_frame` returns an image."""
        return self.env.render_mode in ("rgb_array", "rgb_array_list")

    def is_symbolic(self, shape: tuple[int, ...]) -> bool:
        """Return whether an observation of shape (height, width, channels) encodes symbols instead of colors."""
        return False

    def enable_rendering(self) -> None:
        """Prepare `render_frame`. Call it before the first reset."""

    def activate_context(self) -> None:
        """Make the env's OpenGL context current. Otherwise, it renders in that of the env that was created last."""
        if (viewer := self._get_viewer()) is not None:
            viewer.make_context_current()

    def close_env(self) -> None:
        """Close the env. Its OpenGL buffers are freed now: garbage collection would free those of another env."""
        if (viewer := self._get_viewer()) is not None and not self._is_closed:
            self.activate_context()
            viewer.con.free()
        self._is_closed = True
        self.env.close()

    def reset_env(self, seed: int | None, options: dict[str, Any] | None) -> tuple[Any, dict[str, Any]]:
        """Reset the env, and return its unconverted observation and its info."""
        return self.env.reset(seed=seed, options=options)

    def convert_observation(self, observation: Any) -> Any:
        """Return the env's latest observation as an element of `observation_space`."""
        return observation

    def render_frame(self, size: int) -> Any:
        """Return the current image. `size` is the side, in pixels, to which the caller resizes it."""
        return self.env.render()

    def _get_viewer(self) -> Any:
        """Return the object that stores the env's `MjrContext` as `con`, or None."""
        return getattr(getattr(self.simulator, "mujoco_renderer", None), "viewer", None)


class MiniGridAdapter(Adapter):
    """MiniGrid declares its grid of object, color and state indices as an image."""

    @property
    def can_render(self) -> bool:
        return True

    def is_symbolic(self, shape: tuple[int, ...]) -> bool:
        """Return whether `shape` is that of the cell encoding of the agent's view or of the full grid."""
        view_size = self.env.get_wrapper_attr("agent_view_size")
        return shape[:2] in ((view_size, view_size), (self.simulator.width, self.simulator.height))

    def render_frame(self, size: int) -> Any:
        """Render the grid, even if the env has no RGB render mode. `size` is ignored."""
        if super().can_render:
            return self.env.render()
        simulator = self.simulator
        return simulator.get_frame(simulator.highlight, simulator.tile_size, simulator.agent_pov)


class RobosuiteAdapter(Adapter):
    """robosuite's `GymWrapper` flattens its cameras, returns them upside down, ignores seeds and cannot render."""

    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        super().__init__(env)
        layers = list_wrapper_chain(env)
        self._gym_wrapper = layers[-1]
        has_observation_wrapper = any(isinstance(layer, gymnasium.ObservationWrapper) for layer in layers)
        has_changed_space = env.observation_space is not self._gym_wrapper.observation_space
        # An observation that a further wrapper has transformed is read without conversion.
        self._is_transformed = has_observation_wrapper or has_changed_space

    @property
    def observation_space(self) -> spaces.Space[Any]:
        if self._is_transformed:
            return self.env.observation_space
        subspaces: dict[str, spaces.Space[Any]] = {}
        for key, value in self._read_observables().items():
            if value.dtype == np.uint8:
                subspaces[key] = spaces.Box(0, 255, value.shape, np.uint8)
            else:
                subspaces[key] = spaces.Box(-np.inf, np.inf, value.shape, np.float64)
        return spaces.Dict(subspaces)

    @property
    def can_render(self) -> bool:
        return True

    def enable_rendering(self) -> None:
        self.simulator.has_offscreen_renderer = True

    def activate_context(self) -> None:
        if (viewer := self._get_viewer()) is not None:
            viewer.gl_ctx.make_current()

    def reset_env(self, seed: int | None, options: dict[str, Any] | None) -> tuple[Any, dict[str, Any]]:
        """Reseed the simulator's generator if `seed` is not None, and reset the env."""
        if seed is not None:
            seed = int(seed)
            # The placement samplers share this generator, so its state is replaced in place.
            self.simulator.rng.bit_generator.state = np.random.PCG64(seed).state
        return super().reset_env(seed, options)

    def convert_observation(self, observation: Any) -> Any:
        """Return the simulator's observables, or `observation` if a wrapper transforms it."""
        return observation if self._is_transformed else self._read_observables()

    def render_frame(self, size: int) -> Any:
        """Return the env's rendering if it has one, or else the first camera's `size` x `size` image."""
        if super().can_render:
            return self.env.render()
        flipped_frame = self.simulator.sim.render(size, size, camera_name=self.simulator.camera_names[0])
        return flipped_frame[::-1]

    def _get_viewer(self) -> Any:
        return getattr(self.simulator.sim, "_render_context_offscreen", None)

    def _read_observables(self) -> dict[str, np.ndarray]:
        observables = self.simulator._get_observations()
        values = {key: np.asarray(observables[key]) for key in self._gym_wrapper.keys if key in observables}
        if sys.modules["robosuite.macros"].IMAGE_CONVENTION == "opengl":
            values |= {key: value[::-1] for key, value in values.items() if key.endswith("_image")}
        return values


class AtariAdapter(Adapter):
    """Some games, such as Pong, set their colors only after the reset frame, which then resembles no other frame."""

    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        super().__init__(env)
        self._reset_frame_number: int | None = None
        self._reset_screens: tuple[np.ndarray, ...] = ()
        self._replacement_screens: tuple[np.ndarray, ...] = ()

    def reset_env(self, seed: int | None, options: dict[str, Any] | None) -> tuple[Any, dict[str, Any]]:
        """Reset the env. If no frame has been emulated yet, find the recolored version of the first screen."""
        result = super().reset_env(seed, options)
        ale = self.simulator.ale
        if ale.getEpisodeFrameNumber() > 0:
            # A wrapper, such as AtariPreprocessing, has stepped past the reset frame.
            self._reset_frame_number = None
            return result
        self._reset_screens = self._read_screens()
        self._replacement_screens = self._find_recolored_screens() or self._reset_screens
        self._reset_frame_number = ale.getFrameNumber()
        return result

    def convert_observation(self, observation: Any) -> Any:
        """Return `observation`, or its recolored version if it is the screen at reset."""
        if self._is_at_reset and isinstance(observation, np.ndarray):
            for screen, replacement in zip(self._reset_screens, self._replacement_screens, strict=True):
                if np.array_equal(observation, screen):
                    return replacement
        return observation

    def render_frame(self, size: int) -> Any:
        """Return the recolored screen at reset, or else the env's rendering. `size` is ignored."""
        return self._replacement_screens[0] if self._is_at_reset else self.env.render()

    @property
    def _is_at_reset(self) -> bool:
        return self.simulator.ale.getFrameNumber() == self._reset_frame_number

    def _read_screens(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the current screen in RGB and in grayscale."""
        return self.simulator.ale.getScreenRGB(), self.simulator.ale.getScreenGrayscale()

    def _find_recolored_screens(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Return the first screens after a palette change, if any. The emulator's state is restored."""
        ale = self.simulator.ale
        reset_screen = ale.getScreenGrayscale()
        state = ale.cloneState(include_rng=True)
        screens = None
        for _ in range(MAX_PALETTE_FRAMES):
            ale.act(ATARI_NOOP)
            if np.mean(ale.getScreenGrayscale() != reset_screen) > MIN_RECOLORED_FRACTION:
                screens = self._read_screens()
                break
        ale.restoreState(state)
        return screens


def create_adapter(env: gymnasium.Env[Any, Any]) -> Adapter:
    """Return the adapter for the simulator inside `env`."""
    if is_instance_of(env.unwrapped, "minigrid", "MiniGridEnv"):
        return MiniGridAdapter(env)
    if is_instance_of(list_wrapper_chain(env)[-1], "robosuite", "GymWrapper"):
        return RobosuiteAdapter(env)
    if is_instance_of(env.unwrapped, "ale_py", "AtariEnv"):
        return AtariAdapter(env)
    return Adapter(env)
