"""The world model: an encoder, dynamics and heads, combined in one batched step function."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from worldmodel_env.dynamics import Dynamics
from worldmodel_env.errors import UserError
from worldmodel_env.model.card import ModelCard
from worldmodel_env.model.fingerprint import PinnedFingerprint, compute_observation_digest
from worldmodel_env.model.initial_states import InitialStateBuffer
from worldmodel_env.model.motion import select_movable_objects
from worldmodel_env.model.outcome import DistanceRewardHead, OutcomeHead
from worldmodel_env.model.policies import PolicyHead, ValueHead
from worldmodel_env.model.returns import (
    DEFAULT_UNCERTAINTY_PENALTY,
    compute_discounted_return,
    compute_excess_uncertainty,
)
from worldmodel_env.model.solver_inputs import flatten_solver_inputs
from worldmodel_env.model.state import Future, State, Transition
from worldmodel_env.model.training_episodes import TrainingEpisodes
from worldmodel_env.model.trajectories import Trajectories
from worldmodel_env.model.uncertainty import UncertaintyHead
from worldmodel_env.networks import ActionCodec
from worldmodel_env.perception import POSITION_DIM, Encoder
from worldmodel_env.spaces import SLOT_LIMIT, SlotSpace

OBSERVATION_LIMIT = 2 * SLOT_LIMIT
"""Bound on the absolute value of an observation, which includes differences of slots."""


class WorldModel(nn.Module):
    """An object-centric world model. `worldmodel_env.load` returns a trained instance.

    In shapes, `slots` is the number of tokens (object slots, then proprioception) and `dim` is their
    dimension. An encoded action is a vector of `action_size` values: a Box scaled to [-1, 1], or one-hot.

    Args:
        card: The architecture and the spaces.
        dynamics: A user-defined class that replaces `card.architecture.dynamics`.
    """

    card: ModelCard
    """The model's metadata."""
    reward_mean: Tensor
    """Mean of the recorded rewards, a scalar."""
    reward_scale: Tensor
    """Standard deviation of the recorded rewards, a scalar."""

    def __init__(self, card: ModelCard, dynamics: type[Dynamics] | None = None) -> None:
        super().__init__()
        architecture = card.architecture
        sizes = card.sizes
        self.card = card
        self.encoder = Encoder(architecture.perception, card.frame_size, card.proprio_size)
        self.action_codec = ActionCodec(card.actions)
        self.dynamics = architecture.dynamics.build(sizes) if dynamics is None else dynamics(sizes)
        self.outcome = _build_outcome_head(card)
        self.uncertainty = UncertaintyHead(sizes, architecture.uncertainty_width, architecture.ood_width)

        observation_size = sizes.slots * 2 * sizes.dim
        goal_observation_size = sizes.slots * (3 * sizes.dim + 1)
        self.cloned_policy = PolicyHead(observation_size, architecture.policy_width, self.action_codec)
        self.actor = PolicyHead(observation_size, architecture.policy_width, self.action_codec)
        self.goal_policy = PolicyHead(goal_observation_size, architecture.policy_width, self.action_codec)
        self.value = ValueHead(observation_size, architecture.head_width)
        self.goal_value = ValueHead(goal_observation_size, architecture.head_width)

        self.initial_states = InitialStateBuffer(sizes)
        self.training_episodes = TrainingEpisodes()
        self.register_buffer("reward_mean", torch.tensor(0.0))
        self.register_buffer("reward_scale", torch.tensor(1.0))
        self._pinned_fingerprint: PinnedFingerprint | None = None

    @property
    def device(self) -> torch.device:
        """The device of the model's tensors."""
        return self.reward_scale.device

    @property
    def fingerprint(self) -> str:
        """A hash that identifies the function from frames to observations.

        A loaded model has its stored fingerprint until its encoder or `motion_gain` is modified.
        """
        digest = compute_observation_digest(self.card, self.encoder)
        pinned = self._pinned_fingerprint
        if pinned is not None and pinned.digest == digest:
            return pinned.fingerprint
        return digest

    def pin_fingerprint(self, fingerprint: str) -> None:
        """Use `fingerprint` for as long as the function from frames to observations is unchanged."""
        digest = compute_observation_digest(self.card, self.encoder)
        self._pinned_fingerprint = PinnedFingerprint(fingerprint, digest)

    @property
    def observation_space(self) -> spaces.Box:
        """A Box of shape (slots, 2 * dim). The spaces of models with different fingerprints are unequal."""
        return SlotSpace(OBSERVATION_LIMIT, self.card.observation_shape, self.fingerprint)

    @property
    def action_space(self) -> spaces.Space[Any]:
        """The action space of the recorded env."""
        return self.card.actions.to_space()

    @property
    def movable(self) -> list[int]:
        """Indices of the slots that a goal image constrains by default.

        These are the rigid objects that move intermittently, such as a pushed block. If there are none,
        they are the rigid objects that move, or else all objects.
        """
        positions = self.initial_states.slots[:, : self.card.num_objects, :POSITION_DIM].float()
        step_index = self.initial_states.step_index.long()
        return select_movable_objects(positions, step_index, self.encoder.is_rigid)

    def start(self, frames: Any, actions: Any = None, proprio: Any = None) -> State:
        """Infer the state at the last frame of each clip.

        Args:
            frames: uint8 RGB, shape (batch, time, height, width, 3).
            actions: The actions between the frames, in the env's units, shape (batch, time - 1, *action).
                They are optional for a single frame, and for a model of action-free episodes.
            proprio: Shape (batch, time, proprio_size), if the model reads proprioception.
        """
        slots, _ = self.encoder(frames, proprio)
        batch_size, num_frames = slots.shape[:2]
        num_steps = num_frames - 1
        state = self.create_initial_state(slots[:, 0])
        if actions is None and num_steps == 0:
            return state
        if actions is None and self.card.source.actions is None:
            actions = np.zeros((batch_size, num_steps), int)
        encoded_actions = self.action_codec(actions, (batch_size, num_steps))
        for step_index in range(num_steps):
            state = self.update_state(state, encoded_actions[:, step_index], slots[:, step_index + 1])
        return state

    def rollout(self, state: State, actions: Any) -> Future:
        """Predict the deterministic result of a sequence of actions. It is differentiable with respect to them.

        Args:
            state: The batch of initial states.
            actions: In the env's units, shape (batch, time, *action). A model of action-free episodes
                also takes a number of steps.
        """
        if isinstance(actions, int) and self.card.source.actions is None:
            actions = np.zeros((len(state), actions), int)
        # A missing or empty time axis is reported by the codec, as a mismatch with one step.
        shape = np.shape(actions)
        num_steps = max(shape[1], 1) if len(shape) > 1 else 1
        return self.rollout_encoded(state, self.action_codec(actions, (len(state), num_steps)))

    def rollout_encoded(self, state: State, actions: Tensor) -> Future:
        """Run `rollout` with encoded `actions`, shape (batch, time, action_size)."""
        transitions = []
        for action in actions.unbind(1):
            transition = self.step(state, action)
            transitions.append(transition)
            state = transition.state
        return Future.from_transitions(transitions)

    def decode(self, slots: Tensor, hidden_slots: Sequence[int] = ()) -> Tensor:
        """Decode slots to images.

        Args:
            slots: Normalized, shape (..., slots, dim).
            hidden_slots: Indices of the object slots to omit.

        Returns:
            uint8 RGB, shape (..., height, width, 3).
        """
        return self.encoder.decode(slots, hidden_slots).images

    def step(self, state: State, action: Tensor, noise_index: Tensor | None = None) -> Transition:
        """Predict one step. Every env and planner is built on this method.

        Args:
            state: The batch of current states.
            action: Encoded, shape (batch, action_size).
            noise_index: Random non-negative integers, shape (batch,), which select the noise that is added
                to the predicted slots. If None, the prediction is deterministic.
        """
        # The inference backend traces this method, so it may use only the operators that the tracer supports.
        log_uncertainty, log_scale = self.uncertainty(state.observation, action)
        noise = None if noise_index is None else self.uncertainty.compute_noise(log_scale, noise_index)
        next_state = self.step_dynamics(state, action, noise)
        if self.card.architecture.outcome_input == "current_observation":
            outcome = self.outcome(state.observation, torch.cat([state.action, action], -1))
        else:
            outcome = self.outcome(next_state.observation, action)
        standardized_reward = _zero_if_untrained(outcome.reward, self.card.has_rewards)
        return Transition(
            state=next_state,
            reward=self.reward_mean + self.reward_scale * standardized_reward,
            terminated=_zero_if_untrained(outcome.terminated_logit.sigmoid(), self.card.can_terminate),
            success=_zero_if_untrained(outcome.success_logit.sigmoid(), self.card.has_success),
            doubt=self.uncertainty.compute_epistemic_uncertainty(state.observation, log_uncertainty),
        )

    def step_dynamics(self, state: State, action: Tensor, noise: Tensor | None = None) -> State:
        """Predict the next state without evaluating the heads.

        Args:
            state: The batch of current states.
            action: Encoded, shape (batch, action_size).
            noise: Added to the predicted slots, shape (batch, slots, dim).
        """
        slots, memory = self.dynamics.step(state.slots, action, state.memory)
        if noise is not None:
            slots = slots + noise
        slots = slots.clamp(-SLOT_LIMIT, SLOT_LIMIT)
        return State(self.build_observation(slots, state.slots), action, memory)

    def build_observation(self, slots: Tensor, previous_slots: Tensor) -> Tensor:
        """Concatenate each slot with its change over the last step, scaled by `motion_gain`.

        Args:
            slots: Shape (..., slots, dim).
            previous_slots: The slots one step earlier, of the same shape.

        Returns:
            Shape (..., slots, 2 * dim).
        """
        change = self.card.architecture.motion_gain * (slots - previous_slots)
        return torch.cat([slots, change.clamp(-OBSERVATION_LIMIT, OBSERVATION_LIMIT)], -1)

    def gather_observations(self, trajectories: Trajectories, rows: Tensor) -> Tensor:
        """Return the observations at `rows` of `trajectories`, shape (*rows.shape, slots, 2 * dim)."""
        # The first frame of an episode is its own predecessor, so its change is zero.
        previous_rows = rows - trajectories.step_index[rows].clamp(max=1)
        return self.build_observation(trajectories.slots[rows], trajectories.slots[previous_rows])

    def create_initial_state(self, slots: Tensor) -> State:
        """Return the state at the first frame of episodes, from their `slots`, shape (batch, slots, dim)."""
        zero_action = slots.new_zeros(len(slots), self.card.actions.size)
        return State(self.build_observation(slots, slots), zero_action, self.dynamics.blank(slots))

    def infer_state_from_observation(self, observation: Tensor, action: Tensor | None = None) -> State:
        """Infer a state without a history. Its memory holds the one step that the observation describes.

        Args:
            observation: Shape (batch, slots, 2 * dim).
            action: The encoded action of that step, shape (batch, action_size). The default is zero.
        """
        slots, change = observation.chunk(2, -1)
        previous_state = self.create_initial_state(slots - change / self.card.architecture.motion_gain)
        if action is None:
            action = previous_state.action
        return self.update_state(previous_state, action, slots)

    def update_state(self, state: State, action: Tensor, next_slots: Tensor) -> State:
        """Advance the state by an observed step (teacher forcing).

        Args:
            state: The batch of current states.
            action: Encoded, shape (batch, action_size).
            next_slots: The slots that were observed after the step, shape (batch, slots, dim).
        """
        observation = self.build_observation(next_slots, state.slots)
        memory = self.dynamics.update_memory(state.slots, action, state.memory)
        return State(observation, action, memory)

    def burn_in_state(self, trajectories: Trajectories | InitialStateBuffer, rows: Tensor) -> State:
        """Return the states at recorded frames, with up to `dynamics.num_burn_in_steps` earlier steps in memory.

        Args:
            trajectories: The recorded slots and actions.
            rows: The row indices of the frames, shape (batch,).
        """
        history_lengths = trajectories.step_index[rows].clamp(max=self.dynamics.num_burn_in_steps)
        state = self.create_initial_state(trajectories.slots[rows - history_lengths].float())
        for lag in range(int(history_lengths.max()), 0, -1):
            active_indices = (history_lengths >= lag).nonzero()[:, 0]
            step_rows = rows[active_indices] - lag
            actions = trajectories.actions[step_rows].float()
            next_slots = trajectories.slots[step_rows + 1].float()
            updated_state = self.update_state(state[active_indices], actions, next_slots)
            state = state.index_copy(active_indices, updated_state)
        return state

    def penalize_reward(
        self, prediction: Transition | Future, weight: float | Tensor = DEFAULT_UNCERTAINTY_PENALTY
    ) -> Tensor:
        """Subtract a penalty for excess epistemic uncertainty from the predicted reward.

        If episodes can terminate, the penalty only reduces positive rewards, and at most to 0. A negative
        reward per step would make early termination optimal.

        Args:
            prediction: One step or a rollout.
            weight: The penalty per unit of uncertainty above 1, in standard deviations of the recorded
                rewards. A tensor gives one weight per row, and must broadcast to `prediction.reward`.

        Returns:
            The shape and the units of `prediction.reward`.
        """
        penalty = weight * self.reward_scale * compute_excess_uncertainty(prediction.doubt)
        reward = prediction.reward - penalty
        if self.card.can_terminate:
            return torch.maximum(reward, prediction.reward.clamp(max=0))
        return reward

    def estimate_return(
        self, future: Future, uncertainty_penalty: float = DEFAULT_UNCERTAINTY_PENALTY, use_value: bool = True
    ) -> Tensor:
        """Estimate the discounted return of a rollout, with the uncertainty penalty.

        Args:
            future: The rollout.
            uncertainty_penalty: The `weight` of `penalize_reward`.
            use_value: Whether to bootstrap with the value head after the last step.

        Returns:
            Shape (batch,), in the units of the env's reward.
        """
        rewards = self.penalize_reward(future, uncertainty_penalty)
        terminal_value = None
        if use_value:
            terminal_value = self.reward_mean + self.reward_scale * self.value(future.state.observation)
        return compute_discounted_return(rewards, future.terminated, self.card.architecture.discount, terminal_value)

    def get_cost(self, info: Mapping[str, Any], actions: Tensor) -> Tensor:
        """Return the negative estimated return of each plan. This is the cost interface of stable-worldmodel.

        Args:
            info: Its "observation" has shape (envs, samples, slots, 2 * dim), or (envs, samples, history,
                slots, 2 * dim), of which the latest entry is read.
            actions: Shape (envs, samples, horizon, action_block * action_size). Box actions are in the env's
                units, and discrete actions are one-hot.

        Returns:
            Shape (envs, samples).
        """
        self.card.require_signal("rewards", "get_cost")
        observations, plans = flatten_solver_inputs(self.card, info, actions.to(self.device))
        if not self.card.actions.is_discrete:
            plans = self.action_codec.encode(plans)
        future = self.rollout_encoded(self.infer_state_from_observation(observations), plans)
        return -self.estimate_return(future).view(actions.shape[:2])


def _build_outcome_head(card: ModelCard) -> OutcomeHead:
    architecture = card.architecture
    distance_reward = None
    if architecture.reward_head == "distance":
        if card.proprio_size == 0:
            raise UserError(
                "reward_head='distance' requires proprioception, but the episodes have no proprio. "
                "Set reward_head='mlp'."
            )
        distance_reward = DistanceRewardHead(card.num_objects, card.sizes)
    num_actions = 2 if architecture.outcome_input == "current_observation" else 1
    return OutcomeHead(card.sizes, architecture.head_width, num_actions, distance_reward)


def _zero_if_untrained(outputs: Tensor, is_trained: bool) -> Tensor:
    """Zero the outputs of a head that had no labels. A product, unlike `zeros_like`, is traceable."""
    return outputs if is_trained else outputs * 0.0
