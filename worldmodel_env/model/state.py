"""The recurrent state of the world model, and the results of steps and rollouts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from worldmodel_env.dynamics import Memory


@dataclass(frozen=True, eq=False)
class State:
    """An immutable batch of model states. Any number of rollouts can branch from one instance.

    `len(state)` is the batch size, and `state[rows]` selects a sub-batch.
    """

    observation: Tensor
    """Each slot and its scaled change over the last step, shape (batch, slots, 2 * dim)."""
    action: Tensor
    """The previous encoded action, shape (batch, action_size). It is zero at the start of an episode."""
    memory: Memory
    """The recurrent state of the dynamics: tensors whose first axis is the batch."""

    @property
    def slots(self) -> Tensor:
        """The normalized slots, shape (batch, slots, dim)."""
        slot_dim = self.observation.shape[-1] // 2
        return self.observation[..., :slot_dim]

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        """The observation, the action and the memory tensors, in this order."""
        return self.observation, self.action, *self.memory

    @classmethod
    def from_tensors(cls, tensors: Sequence[Tensor]) -> State:
        """Build a state from the value of its `tensors` property."""
        observation, action, *memory = tensors
        return cls(observation, action, tuple(memory))

    def replace_observation(self, observation: Tensor) -> State:
        """Return a copy with another `observation`, shape (batch, slots, 2 * dim), and the same memory."""
        return State(observation, self.action, self.memory)

    def __len__(self) -> int:
        return len(self.observation)

    def __getitem__(self, rows: Tensor | slice) -> State:
        return self._map_tensors(lambda tensor: tensor[rows])

    def repeat_interleave(self, num_repeats: int) -> State:
        """Repeat each row `num_repeats` times consecutively."""
        return self._map_tensors(lambda tensor: tensor.repeat_interleave(num_repeats, 0))

    def detach(self) -> State:
        """Return a copy that is detached from the autograd graph."""
        return self._map_tensors(Tensor.detach)

    def index_copy(self, rows: Tensor, source: State) -> State:
        """Return a copy in which row `rows[i]` is replaced by row `i` of `source`."""
        pairs = zip(self.tensors, source.tensors, strict=True)
        return State.from_tensors([tensor.index_copy(0, rows, replacement) for tensor, replacement in pairs])

    def _map_tensors(self, function: Callable[[Tensor], Tensor]) -> State:
        return State.from_tensors([function(tensor) for tensor in self.tensors])


@dataclass(frozen=True, eq=False)
class Transition:
    """The result of one imagined step."""

    state: State
    """The next state."""
    reward: Tensor
    """The predicted reward in the env's units, neither clipped nor penalized, shape (batch,)."""
    terminated: Tensor
    """The probability that the step terminates the episode, shape (batch,)."""
    success: Tensor
    """The probability that the task is solved after the step, shape (batch,)."""
    doubt: Tensor
    """The epistemic uncertainty, shape (batch,). It is below 1 for 90% of the recorded steps."""


@dataclass(frozen=True, eq=False)
class Future:
    """The result of an imagined rollout."""

    state: State
    """The state after the last step."""
    slots: Tensor
    """The normalized slots after each step, shape (batch, time, slots, dim)."""
    reward: Tensor
    """The predicted reward in the env's units, without a penalty, shape (batch, time).

    It is not clipped, because planners need its gradient. Imagined envs clip theirs to `card.reward_range`.
    """
    terminated: Tensor
    """The probability that each step terminates the episode, shape (batch, time)."""
    success: Tensor
    """The probability that the task is solved after each step, shape (batch, time)."""
    doubt: Tensor
    """The epistemic uncertainty, shape (batch, time). It is below 1 for 90% of the recorded steps."""

    @classmethod
    def from_transitions(cls, transitions: Sequence[Transition]) -> Future:
        """Stack one or more consecutive `transitions` along a time axis."""
        return cls(
            state=transitions[-1].state,
            slots=torch.stack([transition.state.slots for transition in transitions], 1),
            reward=torch.stack([transition.reward for transition in transitions], 1),
            terminated=torch.stack([transition.terminated for transition in transitions], 1),
            success=torch.stack([transition.success for transition in transitions], 1),
            doubt=torch.stack([transition.doubt for transition in transitions], 1),
        )
