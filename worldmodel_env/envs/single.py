"""One imagined episode at a time, as a Gymnasium Env."""

import copy
from typing import Any

import gymnasium
import numpy as np

from worldmodel_env.envs.batch import ImaginedBatch, add_batch_axis, create_metadata
from worldmodel_env.envs.time_limit import MakeCall
from worldmodel_env.inference import Array, to_numpy
from worldmodel_env.model import WorldModel, check_object_index, isolate_objects, move_object


class ImaginedEnv(gymnasium.Env[np.ndarray, Any]):
    """The env behind the Imagined-* ids. Observations are float32, shape (tokens, 2 * dim).

    Args:
        horizon: Time limit, in steps. The default is that of the real env.
        **settings: The other arguments of `ImaginedBatch`.
    """

    metadata = create_metadata()

    def __init__(self, horizon: int | None = None, **settings: Any) -> None:
        make_call = MakeCall()
        self.batch = ImaginedBatch(1, horizon=make_call.get_time_limit("horizon", horizon), **settings)
        make_call.set_time_limit(self.batch.time_limits[0])
        self.render_mode = self.batch.render_mode
        self.metadata = self.batch.metadata
        self.observation_space = self.model.observation_space
        self.action_space = self.model.action_space
        self._removed_slots: tuple[int, ...] = ()

    @property
    def model(self) -> WorldModel:
        """The world model. Its weights and submodules may be updated, but it cannot be replaced."""
        return self.batch.model

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Start an episode with the model's current weights.

        Args:
            seed: Fixes this episode and all later ones.
            options: A clip to continue from: uint8 "frames" of shape (time, height, width, 3), and if the model
                reads them, the time - 1 "actions" between the frames and "proprio" of shape (time, size).
        """
        super().reset(seed=seed)
        self.batch.rng.seed([seed])
        observations = self.batch.reset(options=add_batch_axis(options))
        self._removed_slots = ()
        return self._extract_observation(observations), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """Predict one step. `info` holds "task_reward", "doubt" (the epistemic uncertainty) and "is_success"."""
        actions = self.model.card.actions.validate(action)[None]
        if self._removed_slots:
            self.batch.state = isolate_objects(self.model, self.batch.state, self._removed_slots)
        step = self.batch.step(actions)
        observation = self._extract_observation(step.observation)
        return (
            observation,
            float(step.reward[0]),
            bool(step.terminated[0]),
            bool(step.truncated[0]),
            step.split_info()[0],
        )

    def render(self) -> Any:
        """Decode the slots to a uint8 image of shape (height, width, 3), if `render_mode` is "rgb_array"."""
        return None if self.render_mode is None else self.batch.render(self._removed_slots)[0]

    def branch(self) -> ImaginedEnv:
        """Return an independent copy of the current state and RNG stream. Unlike `deepcopy`, it shares the model."""
        branch = copy.copy(self)
        branch.batch = self.batch.branch()
        return branch

    @property
    def places(self) -> np.ndarray:
        """Object positions (x, y) in pixels, shape (objects, 2). Those of removed objects are NaN."""
        check_object_index(self.model)
        positions = to_numpy(self.model.encoder.get_positions(self.batch.state.slots))[0]
        positions[list(self._removed_slots)] = np.nan
        return positions

    def move(self, slot_index: int, position: Any) -> np.ndarray:
        """Put an object at rest at a position, even if it was removed, and return the new observation.

        Args:
            slot_index: The object's slot.
            position: (x, y) in pixels.
        """
        self.batch.state = move_object(self.model, self.batch.state, slot_index, position)
        self._removed_slots = tuple(index for index in self._removed_slots if index != slot_index)
        return self._extract_observation(self.batch.get_observation())

    def remove(self, slot_index: int) -> np.ndarray:
        """Remove an object until the next reset, and return the new observation, in which its token is zero.

        Args:
            slot_index: The object's slot.
        """
        check_object_index(self.model, slot_index)
        observations = self.batch.get_observation()
        self._removed_slots = (*self._removed_slots, slot_index)
        return self._extract_observation(observations)

    def _extract_observation(self, observations: Array) -> np.ndarray:
        observation = to_numpy(observations)[0]
        for slot_index in self._removed_slots:
            observation[slot_index] = 0
        return observation
