"""A batch of imagined envs as a Stable-Baselines3 VecEnv."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium.envs.registration import EnvSpec
from stable_baselines3.common.vec_env import VecEnv, VecMonitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from worldmodel_env.envs.batch import ImaginedBatch, add_batch_axis
from worldmodel_env.envs.time_limit import merge_time_limits
from worldmodel_env.errors import UserError
from worldmodel_env.inference import to_numpy
from worldmodel_env.sb3.actions import own_actions, to_sb3_space

SHARED_SETTINGS = ("starts", "stochastic")
READ_ONLY_ATTRIBUTES = ("model", "device", "spec", "metadata", "render_mode", "observation_space", "action_space")


class ImaginedVecEnv(VecEnv):
    """Takes the arguments of `ImaginedBatch`, and Gymnasium's `max_episode_steps`.

    `step` returns the task rewards, and keeps those with the uncertainty penalty in `penalized_rewards`.
    """

    def __init__(
        self,
        spec: EnvSpec,
        num_envs: int,
        max_episode_steps: int | None = None,
        disable_env_checker: bool | None = None,
        **settings: Any,
    ) -> None:
        settings = spec.kwargs | settings
        time_limit = merge_time_limits("horizon", settings.pop("horizon", None), max_episode_steps)
        self.batch = ImaginedBatch(num_envs, horizon=time_limit or spec.max_episode_steps, **settings)
        self.model = self.batch.model
        self.spec = replace(spec, kwargs=settings)
        self.penalized_rewards = np.zeros(num_envs, np.float32)
        self._env_views = [EnvView(self, index) for index in range(num_envs)]
        super().__init__(num_envs, self.model.observation_space, to_sb3_space(self.model.card.actions))
        self.metadata = self.batch.metadata

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        """Set the seeds of the next reset, and return them. With None, they are unchanged."""
        # Given None, SB3 would sample a seed from numpy's global generator.
        return self._seeds if seed is None else super().seed(seed)

    def set_options(self, options: list[dict[str, Any]] | dict[str, Any] | None = None) -> None:
        """Set the options of the next reset: one dict for all envs, or a list with one per env."""
        if isinstance(options, list) and len(options) != self.num_envs:
            raise UserError(f"options must be one dict, or one for each of {self.num_envs} envs, got {len(options)}.")
        super().set_options(options)

    def reset(self) -> np.ndarray:
        clips = {index: add_batch_axis(options) for index, options in enumerate(self._options)}
        self._reset_options()
        states = {index: self.batch.infer_initial_states(clip, 1) for index, clip in clips.items() if clip}
        self.batch.rng.seed(self._seeds)
        self._reset_seeds()
        self.batch.reset()
        for index, state in states.items():
            self.batch.state = self.batch.state.index_copy(torch.tensor([index], device=self.model.device), state)
        return to_numpy(self.batch.get_observation())

    def step_async(self, actions: np.ndarray) -> None:
        """Store `actions` for `step_wait`, which computes the step."""
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        step = self.batch.step(own_actions(self.model.card.actions, self._actions, (self.num_envs,)))
        observation = to_numpy(step.observation)
        dones = step.terminated | step.truncated
        infos = step.split_info()
        for info, is_timeout in zip(infos, (step.truncated & ~step.terminated).tolist(), strict=True):
            info["TimeLimit.truncated"] = is_timeout
        if dones.any():
            for index in dones.nonzero()[0]:
                infos[index]["terminal_observation"] = observation[index]
            observation = to_numpy(self.batch.reset(dones))
        self.penalized_rewards = step.reward.astype(np.float32)
        return observation, step.info["task_reward"].astype(np.float32), dones, infos

    def get_images(self) -> Sequence[np.ndarray]:
        return self.batch.render()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """Return the attribute `attr_name` of each env in `indices`."""
        return [getattr(view, attr_name) for view in self._get_views(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        """Set `attr_name` on each env in `indices`, which must be all envs for a name in SHARED_SETTINGS."""
        views = self._get_views(indices)
        if attr_name in READ_ONLY_ATTRIBUTES:
            raise UserError(f"{attr_name} cannot be changed in a batch of imagined envs. Call make_vec_env again.")
        if attr_name in SHARED_SETTINGS and len(set(views)) < len(self._env_views):
            raise UserError(f"{attr_name} is shared by the batch, got indices={indices}. Pass indices=None.")
        for view in views:
            setattr(view, attr_name, value)

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> list[Any]:
        """Call `method_name` on the `EnvView` of each env in `indices`, and return the results."""
        return [method(*args, **kwargs) for method in self.get_attr(method_name, indices)]

    def env_is_wrapped(self, wrapper_class: type[gymnasium.Wrapper], indices: VecEnvIndices = None) -> list[bool]:
        """Return False for each env in `indices`, because the rows of a batch have no wrappers."""
        return [False for _ in self._get_views(indices)]

    def close(self) -> None:
        """There is nothing to release."""

    def _get_views(self, indices: VecEnvIndices) -> list[EnvView]:
        return [self._env_views[index] for index in self._get_indices(indices)]


class EnvView:
    """The attributes and methods of one env in the batch, for `get_attr`, `set_attr` and `env_method`."""

    def __init__(self, envs: ImaginedVecEnv, index: int) -> None:
        self._envs = envs
        self._batch = envs.batch
        self._index = index
        self.model = envs.model
        self.unwrapped = self
        self.device = envs.model.device
        self.metadata = envs.batch.metadata
        self.render_mode = envs.batch.render_mode

    @property
    def observation_space(self) -> gymnasium.Space[Any]:
        return self._envs.observation_space

    @property
    def action_space(self) -> gymnasium.Space[Any]:
        return self._envs.action_space

    @property
    def spec(self) -> EnvSpec:
        return replace(self._envs.spec, max_episode_steps=self.horizon)

    @property
    def horizon(self) -> int | None:
        return self._batch.get_time_limit(self._index)

    @horizon.setter
    def horizon(self, value: int | None) -> None:
        self._batch.set_horizon(value, self._index)

    max_episode_steps = horizon
    _max_episode_steps = horizon  # The attribute of Gymnasium's TimeLimit.

    @property
    def doubt_penalty(self) -> float:
        return float(str(self._batch.penalty_weights[self._index]))  # The shortest decimal of the float32.

    @doubt_penalty.setter
    def doubt_penalty(self, value: float) -> None:
        self._batch.set_penalty_weight(value, self._index)

    @property
    def starts(self) -> str:
        return self._batch.starts

    @starts.setter
    def starts(self, value: Any) -> None:
        self._batch.set_starts(value)

    @property
    def stochastic(self) -> bool:
        return self._batch.stochastic

    @stochastic.setter
    def stochastic(self, value: bool) -> None:
        self._batch.stochastic = bool(value)

    def get_wrapper_attr(self, name: str) -> Any:
        """Return the attribute `name`, as `gymnasium.Env.get_wrapper_attr` does."""
        return getattr(self, name)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Reset only this row of the batch, and return its observation and an empty info."""
        mask = np.arange(self._batch.num_envs) == self._index
        self._batch.rng.seed([seed if is_selected else None for is_selected in mask])
        return to_numpy(self._batch.reset(mask, add_batch_axis(options)))[self._index], {}

    def close(self) -> None:
        """There is nothing to release."""

    def render(self) -> np.ndarray:
        return self._batch.render(rows=slice(self._index, self._index + 1))[0]


class TaskReturnMonitor(VecMonitor):
    """Reports the task return in `info["episode"]`, and passes the penalized rewards on to the agent."""

    venv: ImaginedVecEnv

    def step_wait(self) -> VecEnvStepReturn:
        observation, _, dones, infos = super().step_wait()
        return observation, self.venv.penalized_rewards, dones, infos
