"""Converts any env's observations to Dict(pixels, proprio), which recording and encoding read."""

from collections.abc import Sequence
from typing import Any, SupportsFloat

import gymnasium
import numpy as np
from gymnasium import spaces

from worldmodel_env.errors import UserError
from worldmodel_env.observations import (
    FRAME_SIZE,
    ObservationSelector,
    convert_rendered_frame,
    create_adapter,
    resize_image,
)
from worldmodel_env.opengl import select_headless_backend


class Pixels(gymnasium.ObservationWrapper[Any, Any, Any], gymnasium.utils.RecordConstructorArgs):
    """Takes the image from the observation, as `ObservationSelector` does, or else from `render()`.

    Args:
        env: An env that observes an image or can render one.
        size: Height and width of the "pixels" observation.
        camera: The key path of the image.
        proprio: The key paths of the proprioception.
    """

    def __init__(
        self,
        env: gymnasium.Env[Any, Any],
        size: int = FRAME_SIZE,
        camera: str | None = None,
        proprio: Sequence[str] | None = None,
    ) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self, size=size, camera=camera, proprio=proprio)
        super().__init__(env)
        self.metadata = env.metadata or {"render_modes": []}
        self.size = size
        self.selected_keys = (camera, None if proprio is None else tuple(proprio))
        self._adapter = create_adapter(env)
        self.selector = ObservationSelector(
            self._adapter.observation_space, camera, proprio, self._adapter.can_render, env
        )
        if self.selector.camera is None:
            if not self._adapter.can_render:
                raise UserError(f'{env} provides no images. It must observe one, or have render_mode="rgb_array".')
            select_headless_backend()
            self._adapter.enable_rendering()
        subspaces: dict[str, spaces.Space[Any]] = {"pixels": spaces.Box(0, 255, (size, size, 3), np.uint8)}
        if self.selector.proprio:
            subspaces["proprio"] = spaces.Box(-np.inf, np.inf, (self.selector.proprio_size,), np.float32)
        self.observation_space = spaces.Dict(subspaces)
        self.raw_observation: Any = None
        self._frame = np.zeros((size, size, 3), np.uint8)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Reset the env through its adapter, and return the converted observation and the info."""
        self._adapter.activate_context()
        observation, info = self._adapter.reset_env(seed, options)
        self.selector.reset()
        return self.observation(observation), info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        """Step the env. A black final frame is replaced by the previous one, with `info["pictured"]` False."""
        previous_frame = self._frame
        self._adapter.activate_context()
        observation, reward, terminated, truncated, info = super().step(action)
        if (terminated or truncated) and not observation["pixels"].any():
            # Some envs end on a black frame, which a model would learn as the only sign of termination.
            observation = observation | {"pixels": previous_frame}
            info = info | {"pictured": False}
        return observation, reward, terminated, truncated, info

    def close(self) -> None:
        self._adapter.close_env()

    def observation(self, observation: Any) -> dict[str, np.ndarray]:
        """Convert a raw observation to "pixels", uint8 (size, size, 3), and "proprio" if it is selected."""
        self.raw_observation = observation
        observation = self._adapter.convert_observation(observation)
        if self.selector.camera is None:
            frame = convert_rendered_frame(self._adapter.render_frame(self.size))
        else:
            frame = self.selector.extract_frame(observation)
        self._frame = resize_image(frame, self.size)
        if not self.selector.proprio:
            return {"pixels": self._frame}
        return {"pixels": self._frame, "proprio": self.selector.extract_proprio(observation)}
