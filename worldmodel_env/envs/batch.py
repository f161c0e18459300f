"""A batch of imagined episodes. The Env, the VectorEnv and the SB3 VecEnv are its adapters."""

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

import gymnasium
import numpy as np
import torch
from torch import Tensor

from worldmodel_env.checkpoints import load
from worldmodel_env.envs.rng import CounterRNG
from worldmodel_env.envs.time_limit import NO_TIME_LIMIT
from worldmodel_env.errors import UserError
from worldmodel_env.inference import MAX_CHUNK_SIZE, Array, get_backend, to_numpy
from worldmodel_env.model import State, WorldModel
from worldmodel_env.validation import check_positive_integer

CLIP_OPTIONS = ("frames", "actions", "proprio")

Starts = Literal["first", "any"]


class BatchStep(NamedTuple):
    """One step of every env. Each array has the envs as its first axis; `observation` is on the model's device."""

    observation: Array
    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    info: dict[str, np.ndarray]

    def split_info(self) -> list[dict[str, Any]]:
        """Return one dict of Python scalars per env."""
        columns = (values.tolist() for values in self.info.values())
        return [dict(zip(self.info, row, strict=True)) for row in zip(*columns, strict=True)]


class ImaginedBatch:
    """Steps `num_envs` imagined episodes in one forward pass. The other arguments are those of every Imagined-* id.

    Args:
        num_envs: Number of envs.
        model: A shipped model's name, a model directory, or a WorldModel.
        doubt_penalty: Weight of the uncertainty penalty, in standard deviations of the recorded rewards per unit of
            `info["doubt"]` above 1. With 0, the reward is the task reward.
        horizon: Time limit, in steps. The default is that of the real env.
        starts: Initial states: the "first" frames of recorded episodes, or "any" recorded frame.
        stochastic: Sample each step's prediction error and termination. If False, take the point prediction.
        device: Torch device of the model.
        render_mode: "rgb_array" or None.
    """

    def __init__(
        self,
        num_envs: int,
        model: str | Path | WorldModel | None = None,
        doubt_penalty: float = 0.0,
        horizon: int | None = None,
        starts: Starts = "first",
        stochastic: bool = True,
        device: str | torch.device | None = None,
        render_mode: str | None = None,
    ) -> None:
        if model is None:
            raise UserError('Imagined-v0 needs a model. Pass model="path/to/model".')
        check_positive_integer("num_envs", num_envs)
        if render_mode not in (None, "rgb_array"):
            raise UserError(f'render_mode must be "rgb_array" or None, got {render_mode!r}.')
        self.model = load(model, device)
        self.num_envs = num_envs
        self.render_mode = render_mode
        self.stochastic = stochastic
        self.rng = CounterRNG(num_envs)
        self.step_indices = np.zeros(num_envs, np.int64)
        self.time_limits = np.zeros(num_envs, np.int64)
        self.penalty_weights = np.zeros(num_envs, np.float32)
        self.set_horizon(horizon)
        self.set_penalty_weight(doubt_penalty)
        self.set_starts(starts)
        self._backend = get_backend(self.model)
        self._state_arrays: Sequence[Array] = ()

    @property
    def metadata(self) -> dict[str, Any]:
        return create_metadata(self.model.card.source.fps)

    @property
    def state(self) -> State:
        return State.from_tensors([torch.as_tensor(array) for array in self._get_state_arrays()])

    @state.setter
    def state(self, state: State) -> None:
        self._state_arrays = state.tensors

    def get_time_limit(self, index: int) -> int | None:
        """Return the time limit of the env at `index`, in steps, or None if it has none."""
        time_limit = int(self.time_limits[index])
        return None if time_limit == NO_TIME_LIMIT else time_limit

    def set_horizon(self, horizon: int | None, index: int | slice = slice(None)) -> None:
        """Set the time limit of the envs at `index`, in steps: None for the default, or NO_TIME_LIMIT."""
        if horizon not in (None, NO_TIME_LIMIT):
            check_positive_integer("horizon", horizon)
        self.time_limits[index] = horizon or self.model.card.max_episode_steps

    def set_penalty_weight(self, doubt_penalty: float, index: int | slice = slice(None)) -> None:
        """Set the weight of the uncertainty penalty of the envs at `index`."""
        if not 0 <= doubt_penalty < math.inf:
            raise UserError(f"doubt_penalty must be finite and at least 0, got {doubt_penalty}.")
        self.penalty_weights[index] = doubt_penalty

    def set_starts(self, starts: Starts) -> None:
        """Select the recorded frames from which later resets sample."""
        if starts not in get_args(Starts):
            raise UserError(f'starts must be "first" or "any", got {starts!r}.')
        self.starts = starts
        self._initial_states: State | None = None

    def branch(self) -> ImaginedBatch:
        """Return a copy that shares the model and continues with the same random numbers."""
        branch = copy.copy(self)
        for name in ("rng", "step_indices", "time_limits", "penalty_weights"):
            setattr(branch, name, copy.deepcopy(getattr(self, name)))
        return branch

    @torch.no_grad()
    def reset(self, mask: np.ndarray | None = None, options: dict[str, Any] | None = None) -> Array:
        """Start new episodes with the model's current weights, and return every env's observation.

        Args:
            mask: Boolean, shape (num_envs,): the envs to reset. The default is all.
            options: The arguments of `WorldModel.start`, with one clip for each env that is reset.
        """
        indices = np.arange(self.num_envs) if mask is None else mask.nonzero()[0]
        states = self.infer_initial_states(options, len(indices)) if options else None
        is_partial = len(indices) < self.num_envs
        self._update_backend(is_partial)
        samples = self.rng.start_episodes(indices)
        if states is None:
            initial_states = self._get_initial_states()
            states = initial_states[self._to_tensor(samples % len(initial_states))]
        self.state = self.state.index_copy(self._to_tensor(indices), states) if is_partial else states
        self.step_indices[indices] = 0
        return self.get_observation()

    def step(self, actions: np.ndarray) -> BatchStep:
        """Step every env. `actions` has shape (num_envs, *action_shape) and has passed `ActionSpec.validate`."""
        state_arrays = self._get_state_arrays()
        self.step_indices += 1
        noise_indices = self.rng.sample(self.step_indices)
        inputs = [actions.reshape(self.num_envs, -1), noise_indices, self.penalty_weights, *state_arrays]
        scalars, *self._state_arrays = self._backend.run(_step_envs, (self.stochastic,), inputs)
        reward, task_reward, uncertainty, termination_probability, success_probability = to_numpy(scalars).T.astype(
            np.float64, order="C"
        )
        terminated = termination_probability > (noise_indices / 2**63 if self.stochastic else 0.5)
        truncated = (self.step_indices >= self.time_limits) & (self.time_limits != NO_TIME_LIMIT)
        info = {"task_reward": task_reward, "doubt": uncertainty}
        if self.model.card.has_success:
            info["is_success"] = success_probability > 0.5
        return BatchStep(self.get_observation(), reward, terminated, truncated, info)

    def get_observation(self) -> Array:
        """Return a copy of the observations, shape (num_envs, tokens, 2 * dim), which the caller may modify."""
        observation = self._get_state_arrays()[0]
        return observation.copy() if isinstance(observation, np.ndarray) else observation.clone()

    def render(self, hidden_slots: Sequence[int] = (), rows: slice = slice(None)) -> list[np.ndarray]:
        """Decode the envs at `rows` to uint8 images of shape (height, width, 3), without `hidden_slots`."""
        return list(self.model.decode(self.state.slots[rows], hidden_slots).cpu().numpy())

    @torch.no_grad()
    def infer_initial_states(self, options: dict[str, Any], num_clips: int) -> State:
        """Return the states at the ends of `num_clips` clips, given as the arguments of `WorldModel.start`."""
        if "frames" not in options or not set(options) <= set(CLIP_OPTIONS):
            raise UserError(f'options must hold "frames", and may hold "actions" and "proprio", got {list(options)}.')
        states = self.model.start(**options)
        if len(states) != num_clips:
            raise UserError(f"options hold {len(states)} clips, but {num_clips} envs are reset. Pass one for each.")
        return states

    def _update_backend(self, has_running_episodes: bool) -> None:
        backend = get_backend(self.model)
        if backend is self._backend:
            return
        if has_running_episodes:
            # The memory was computed by the old weights, and may have another architecture's shape.
            state = self.state
            self.state = self.model.infer_state_from_observation(
                *(tensor.to(self.model.device) for tensor in state.tensors[:2])
            )
        self._backend = backend
        self._initial_states = None

    def _get_state_arrays(self) -> Sequence[Array]:
        if not self._state_arrays:
            raise gymnasium.error.ResetNeeded("The env has no episode yet. Call reset() first.")
        return self._state_arrays

    def _get_initial_states(self) -> State:
        if self._initial_states is None:
            step_indices = self.model.initial_states.step_index
            is_eligible = step_indices == 0 if self.starts == "first" else step_indices >= 0
            chunks = is_eligible.nonzero()[:, 0].split(MAX_CHUNK_SIZE)
            tensors = [self.model.burn_in_state(self.model.initial_states, chunk).tensors for chunk in chunks]
            self._initial_states = State.from_tensors(
                [torch.cat(column).contiguous() for column in zip(*tensors, strict=True)]
            )
        return self._initial_states

    def _to_tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.model.device)


def create_metadata(fps: float = 10.0) -> dict[str, Any]:
    """Return Gymnasium's `metadata`. Its `play` function requires an integer `render_fps`."""
    return {"render_modes": ["rgb_array"], "render_fps": max(1, round(fps))}


def add_batch_axis(options: dict[str, Any] | None) -> dict[str, np.ndarray]:
    """Convert one env's reset options to those of a batch of one."""
    return {name: np.asarray(value)[None] for name, value in (options or {}).items() if value is not None}


def _step_envs(
    model: WorldModel, is_stochastic: bool, actions: Tensor, noise_indices: Tensor, weights: Tensor, *state: Tensor
) -> tuple[Tensor, ...]:
    step = model.step(
        State.from_tensors(state), model.action_codec.encode(actions), noise_indices if is_stochastic else None
    )
    if model.card.reward_range is not None:
        step = replace(step, reward=step.reward.clamp(*model.card.reward_range))
    scalars = [model.penalize_reward(step, weights), step.reward, step.doubt, step.terminated, step.success]
    return torch.stack(scalars).T, *step.state.tensors
