"""The interface of every dynamics model."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from torch import Tensor, nn

Memory = tuple[Tensor, ...]
"""The recurrent state of a dynamics model: tensors whose first axis is the batch."""


@dataclass(frozen=True)
class Sizes:
    """The dimensions of a dynamics model's inputs."""

    slots: int
    """Number of tokens: the object slots, followed by the proprioception tokens."""
    dim: int
    """Number of values in each token."""
    action: int
    """Number of values in an encoded action."""


class Dynamics(nn.Module, ABC):
    """Predicts the next slots from the current slots, an action and an explicit recurrent state.

    A custom subclass is constructed as `YourClass(sizes)`. Slots are normalized. Actions are
    encoded as vectors: a Box is scaled to [-1, 1], and a discrete action is one-hot.

    Args:
        sizes: The dimensions of the slots and actions.
    """

    is_traceable = False
    """Whether `worldmodel_env.inference` may trace `step` and run it in ONNX Runtime."""
    num_burn_in_steps = 2
    """Number of recorded steps that initialize the memory of a rollout that starts mid-episode."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.sizes = sizes

    def blank(self, slots: Tensor) -> Memory:
        """Create the initial memory (recurrent state) of a batch of episodes.

        Args:
            slots: The slots of the first frame, shape (batch, slots, dim).

        Returns:
            Tensors of shape (batch, ...). The default is an empty tuple.
        """
        return ()

    @abstractmethod
    def step(self, slots: Tensor, action: Tensor, memory: Memory) -> tuple[Tensor, Memory]:
        """Predict one time step, without modifying any argument.

        Args:
            slots: Shape (batch, slots, dim).
            action: Encoded action, shape (batch, action).
            memory: The result of `blank`, or the memory of the previous step.

        Returns:
            The next slots, shape (batch, slots, dim), and the next memory.
        """

    def update_memory(self, slots: Tensor, action: Tensor, memory: Memory) -> Memory:
        """Return only the next memory of `step`, for a transition whose next slots are observed.

        Override it if the memory is cheaper to compute than the prediction.
        """
        _, next_memory = self.step(slots, action, memory)
        return next_memory
