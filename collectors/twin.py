"""The env of the Real-* ids."""

from pathlib import Path
from typing import Any, SupportsFloat

import gymnasium
import numpy as np

from collectors.env_factory import EnvFactory, EnvSource
from worldmodel_env.checkpoints import load
from worldmodel_env.envs.batch import create_metadata
from worldmodel_env.envs.encoded import Encoded
from worldmodel_env.envs.time_limit import NO_TIME_LIMIT, MakeCall
from worldmodel_env.errors import UserError
from worldmodel_env.model import WorldModel


class Twin(gymnasium.Env[np.ndarray, Any]):
    """A real env, observed through a model's encoder, with the spaces of that model's imagined env.

    It contains an `Encoded` env but is not a wrapper, so `unwrapped` and `spec` refer to the twin.

    Args:
        model: A model, its directory, or the name of a shipped model.
        env: A world name, a Gymnasium id, or a function that creates the real env. Required unless
            the model was trained on a built-in world.
        device: The torch device of the encoder.
        steps: The time limit, in steps. None uses the registered limit, or else the model's.
        masks: Whether `info["masks"]` holds segmentation masks. Only built-in worlds provide them.
        render_mode: "rgb_array" or None.
        **kwargs: Keyword arguments of the real env.
    """

    metadata = create_metadata()

    def __init__(
        self,
        model: str | Path | WorldModel | None = None,
        env: EnvSource | None = None,
        device: str | None = None,
        steps: int | None = None,
        masks: bool = False,
        render_mode: str | None = None,
        **kwargs: Any,
    ) -> None:
        if model is None:
            raise UserError('Real-v0 needs a model. Pass model="path/to/directory".')
        self.model = load(model, device)
        self.render_mode = render_mode

        # MakeCall inspects the caller of __init__, so it cannot be created in another method.
        make_call = MakeCall()
        time_limit = make_call.get_time_limit("steps", steps)
        env_factory = EnvFactory.from_model(self.model, env, kwargs, steps=time_limit, masks=masks)
        self.encoded = Encoded(env_factory.make_raw_env(), self.model)
        if time_limit != NO_TIME_LIMIT:
            make_call.set_time_limit(self.encoded.get_wrapper_attr("_max_episode_steps"))

        self.observation_space = self.encoded.observation_space
        self.action_space = self.encoded.action_space
        self.metadata = create_metadata(self.model.card.source.fps)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Reset the real env, and return its encoded observation and its `info`."""
        super().reset(seed=seed)
        return self.encoded.reset(seed=seed, options=options)

    def step(self, action: Any) -> tuple[np.ndarray, SupportsFloat, bool, bool, dict[str, Any]]:
        """Step the real env, and return its encoded observation, reward, flags and `info`."""
        return self.encoded.step(action)

    def render(self) -> Any:
        """Return the encoder's latest input frame, uint8 of shape (size, size, 3), or None."""
        return None if self.render_mode is None else self.encoded.frame

    def close(self) -> None:
        """Close the real env."""
        self.encoded.close()
