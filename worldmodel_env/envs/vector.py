"""A batch of imagined envs as a Gymnasium VectorEnv."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from torch import Tensor

from worldmodel_env.envs.batch import BatchStep, ImaginedBatch
from worldmodel_env.envs.tensors import NumpyCompatibleTensor
from worldmodel_env.envs.time_limit import merge_time_limits
from worldmodel_env.errors import UserError
from worldmodel_env.inference import Array, to_numpy
from worldmodel_env.model import WorldModel


class ImaginedVectorEnv(VectorEnv[Any, Any, Any]):
    """The result of `gymnasium.make_vec` for an Imagined-* id. One forward pass steps every env.

    Args:
        num_envs: Number of envs.
        autoreset_mode: Gymnasium's autoreset mode: next-step, same-step or disabled.
        tensors: Return observations, rewards and end flags as tensors on the model's device. `info` stays in numpy.
        horizon: Time limit, in steps. The default is that of the real env.
        max_episode_steps: Gymnasium's name for the time limit. -1 disables it.
        **settings: The other arguments of `ImaginedBatch`.
    """

    def __init__(
        self,
        num_envs: int = 1,
        autoreset_mode: str | AutoresetMode = AutoresetMode.NEXT_STEP,
        tensors: bool = False,
        horizon: int | None = None,
        max_episode_steps: int | None = None,
        **settings: Any,
    ) -> None:
        self.batch = ImaginedBatch(num_envs, **settings)
        if max_episode_steps == self.model.card.max_episode_steps:
            max_episode_steps = None  # make_vec passes the registered default, which `horizon` may exceed.
        self.batch.set_horizon(merge_time_limits("horizon", horizon, max_episode_steps))
        self.num_envs = num_envs
        self.tensors = tensors
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.render_mode = self.batch.render_mode
        self.metadata = self.batch.metadata | {"autoreset_mode": self.autoreset_mode}
        self.single_observation_space = self.model.observation_space
        self.single_action_space = self.model.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._spec: EnvSpec | None = None
        self._needs_reset = np.zeros(num_envs, bool)

    @property
    def model(self) -> WorldModel:
        """The world model. Its weights and submodules may be updated, but it cannot be replaced."""
        return self.batch.model

    @property
    def spec(self) -> EnvSpec | None:
        """The spec that `make_vec` assigned, with the effective time limit instead of the registered one."""
        if self._spec is None:
            return None
        return replace(self._spec, max_episode_steps=self.batch.get_time_limit(0))

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        self._spec = spec

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Start new episodes with the model's current weights.

        Args:
            seed: One seed per env, or the first env's, from which the others count up.
            options: "reset_mask", boolean of shape (num_envs,), selects the envs. The other keys are the arguments
                of `WorldModel.start`, with one clip for each selected env.
        """
        options = dict(options or {})
        mask = np.asarray(options.pop("reset_mask", np.ones(self.num_envs, bool)))
        if mask.dtype != bool or mask.shape != (self.num_envs,):
            raise UserError(f"reset_mask must be boolean of shape ({self.num_envs},), got {mask.dtype} {mask.shape}.")
        if isinstance(seed, int | np.integer):
            super().reset(seed=int(seed))
            seed = range(seed, seed + self.num_envs)
        if seed is not None:
            if len(seed) != self.num_envs:
                raise UserError(f"seed must be one integer, or one for each of {self.num_envs} envs, got {len(seed)}.")
            self.batch.rng.seed([seed[index] if mask[index] else None for index in range(self.num_envs)])
        observations = self.batch.reset(mask, options)
        self._needs_reset = self._needs_reset & ~mask
        return self._convert_output(observations), {}

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        """Predict one step of every env, from `actions` of shape (num_envs, *action_shape)."""
        needs_reset = self._needs_reset
        if self.autoreset_mode == AutoresetMode.DISABLED and needs_reset.any():
            raise gymnasium.error.ResetNeeded(
                f'Envs {needs_reset.nonzero()[0]} are done. Call reset(options={{"reset_mask": done}}) before step().'
            )
        if isinstance(actions, Tensor):
            actions = to_numpy(actions)
        step = self.batch.step(self.model.card.actions.validate(actions, (self.num_envs,)))
        is_running = ~needs_reset
        rewards = np.where(is_running, step.reward, 0.0).astype(np.float32 if self.tensors else np.float64)
        terminated = step.terminated & is_running
        truncated = step.truncated & is_running
        is_done = terminated | truncated

        if self.autoreset_mode == AutoresetMode.SAME_STEP:
            info = _mask_info(step, ~is_done) | self._create_final_info(step, is_done)
            reset_mask = is_done
        else:
            info = _mask_info(step, is_running)
            reset_mask = needs_reset
            self._needs_reset = is_done
        observations = self.batch.reset(reset_mask) if reset_mask.any() else step.observation
        convert = self._convert_output
        return convert(observations), convert(rewards), convert(terminated), convert(truncated), info

    def render(self) -> Any:
        """Decode each env's slots to a uint8 image of shape (height, width, 3), if `render_mode` is "rgb_array"."""
        return None if self.render_mode is None else tuple(self.batch.render())

    def _create_final_info(self, step: BatchStep, is_done: np.ndarray) -> dict[str, Any]:
        if not is_done.any():
            return {}
        final_observations = np.full(self.num_envs, None)
        for index in is_done.nonzero()[0]:
            final_observations[index] = self._convert_output(step.observation[index])
        return {
            "final_obs": final_observations,
            "_final_obs": is_done,
            "final_info": _mask_info(step, is_done),
            "_final_info": is_done.copy(),
        }

    def _convert_output(self, values: Array) -> Array:
        if not self.tensors:
            return to_numpy(values)
        return torch.as_tensor(values, device=self.model.device).as_subclass(NumpyCompatibleTensor)


def _mask_info(step: BatchStep, mask: np.ndarray) -> dict[str, Any]:
    """Return Gymnasium's vector `info`, in which "_name" marks the envs that have a value for "name"."""
    values = {name: column * mask for name, column in step.info.items()}
    return values | {f"_{name}": mask.copy() for name in step.info}
