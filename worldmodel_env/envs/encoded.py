"""Wraps a real env so that it has the observations of a model's imagined env."""

from pathlib import Path
from typing import Any, SupportsFloat

import gymnasium
import numpy as np

from worldmodel_env.checkpoints import load
from worldmodel_env.envs.online_encoder import OnlineEncoder
from worldmodel_env.envs.pixels import Pixels
from worldmodel_env.errors import UserError
from worldmodel_env.model import WorldModel
from worldmodel_env.spaces import ActionSpec


class Encoded(gymnasium.Wrapper[np.ndarray, Any, Any, Any], gymnasium.utils.RecordConstructorArgs):
    """Encodes the frames of a real env as slots. The action space remains the env's.

    Args:
        env: An env that observes an image or renders "rgb_array". Its actions must include the model's.
        model: A shipped model's name, a model directory, or a WorldModel.
    """

    def __init__(self, env: gymnasium.Env[Any, Any], model: str | Path | WorldModel) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self, model=model, _disable_deepcopy=True)
        super().__init__(env)
        self.model = load(model)
        card = self.model.card
        card.require_signal("actions", "A real twin")
        action_spec = ActionSpec.from_space(env.action_space)
        # A model of imported episodes may know only a part of the env's range.
        if ActionSpec.merge([action_spec, card.actions]) != action_spec:
            raise UserError(
                f"The action space of {env.unwrapped} must contain {card.actions.to_space()}, got {env.action_space}. "
                "Pass the env that the model was trained on."
            )
        self.observation_space = self.model.observation_space
        self.action_space = action_spec.to_space()
        self._action_spec = action_spec
        self._pixels = Pixels(env, card.frame_size, card.source.camera, card.source.proprio)
        self._encoder: OnlineEncoder | None = None
        self.frame: np.ndarray | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Reset the env and the encoder state, and return the encoded first observation and the info."""
        observation, info = self._pixels.reset(seed=seed, options=options)
        self.frame = observation["pixels"]
        self._encoder = OnlineEncoder(self.model)
        return self._encoder(observation), info

    def step(self, action: Any) -> tuple[np.ndarray, SupportsFloat, bool, bool, dict[str, Any]]:
        """Step the env and encode its observation. `info["task_reward"]` equals the reward."""
        if self._encoder is None:
            raise gymnasium.error.ResetNeeded("The env has no episode yet. Call reset() first.")
        observation, reward, terminated, truncated, info = self._pixels.step(self._action_spec.validate(action)[()])
        self.frame = observation["pixels"]
        info = info | {"task_reward": float(reward)}
        return self._encoder(observation), float(reward), bool(terminated), bool(truncated), info

    def close(self) -> None:
        self._pixels.close()
