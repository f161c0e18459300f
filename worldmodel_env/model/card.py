"""Model metadata: everything that a model stores besides its weights."""

import math
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import ValidatorFunctionWrapHandler, WrapValidator

from worldmodel_env.dynamics import Sizes
from worldmodel_env.episodes import Source
from worldmodel_env.episodes.episode import MAX_EPISODE_STEPS, MAX_FRAME_SIZE
from worldmodel_env.errors import UserError
from worldmodel_env.model.architecture import Architecture
from worldmodel_env.spaces import ActionSpec
from worldmodel_env.validation import MAX_DIMENSION, check_dimensions, disable_constraints
from worldmodel_env.worlds import DEFAULT_TIME_LIMIT

MAX_FIELD_VALUES = {
    "frame_size": MAX_FRAME_SIZE,
    "proprio_size": MAX_DIMENSION,
    "longest_episode_steps": MAX_EPISODE_STEPS,
}


def _validate_stored_architecture(value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
    """Check types only. Constraints guard training, and a trained model must remain loadable."""
    with disable_constraints():
        return handler(value)


@dataclass(frozen=True)
class ModelCard:
    """The metadata of a model, available as `model.card` and stored in model.json."""

    architecture: Annotated[Architecture, WrapValidator(_validate_stored_architecture)]
    """Network sizes and inference-time hyperparameters."""
    source: Source
    """The env that the training episodes came from."""
    actions: ActionSpec
    """The action space. A model of action-free episodes has a single discrete action."""
    frame_size: int
    """Height and width of the frames that the encoder reads, in pixels."""
    proprio_size: int
    """Length of the proprioception vector, or 0 if the model reads none."""
    longest_episode_steps: int = 1
    """Number of steps in the longest recorded episode."""
    can_terminate: bool = False
    """Whether any recorded episode terminated. If not, the termination probability is 0."""
    has_success: bool = False
    """Whether the episodes had success labels. If not, the success probability is 0."""
    has_rewards: bool = True
    """Whether the episodes had rewards. If not, the predicted reward is constant."""
    custom_dynamics: str | None = None
    """Name of the user's class that replaces `architecture.dynamics`. It is displayed, never imported."""
    command: str = ""
    """The command line that trained the model."""
    num_real_steps: int = 0
    """Number of real env steps in the training episodes."""
    reward_range: tuple[float, float] | None = None
    """Minimum and maximum recorded reward, to which imagined envs clip theirs. None disables clipping."""

    def __post_init__(self) -> None:
        check_dimensions(self.architecture)
        for name, max_value in MAX_FIELD_VALUES.items():
            value = getattr(self, name)
            if not 0 <= value <= max_value:
                raise UserError(f"{name} must be from 0 to {max_value}, got {value}.")
        for name in ("discount", "caution", "motion_gain"):
            value = getattr(self.architecture, name)
            if not math.isfinite(value):
                raise UserError(f"architecture.{name} must be finite, got {value}.")
        if self.reward_range is not None:
            min_reward, max_reward = self.reward_range
            if not -math.inf < min_reward <= max_reward < math.inf:
                raise UserError(f"reward_range must be a finite (minimum, maximum), got {self.reward_range}.")
        if self.source.time_limit is not None and self.source.time_limit < 1:
            raise UserError(f"source.time_limit must be at least 1, got {self.source.time_limit}.")

    def require_signal(self, signal: Literal["actions", "rewards"], purpose: str) -> None:
        """Raise UserError unless the training episodes had `signal`.

        Args:
            signal: The required signal.
            purpose: The operation that requires it, as the subject of a sentence.
        """
        has_signal = self.has_rewards if signal == "rewards" else self.source.actions is not None
        if not has_signal:
            raise UserError(
                f"{purpose} needs {signal}, but this model's episodes had none. "
                f"Train a model on episodes with {signal}."
            )

    @property
    def max_episode_steps(self) -> int:
        """Default time limit of the model's envs: that of the recorded env, or an estimate for imported episodes."""
        if self.source.time_limit is not None:
            return self.source.time_limit
        if self.can_terminate:
            # Episodes that terminate early give only a lower bound on the time limit.
            return max(DEFAULT_TIME_LIMIT, self.longest_episode_steps)
        return self.longest_episode_steps

    @property
    def num_objects(self) -> int:
        """Number of object slots. They precede the proprioception tokens."""
        return self.architecture.perception.extractor.num_slots

    @property
    def sizes(self) -> Sizes:
        """Number of tokens (object slots and proprioception), token dimension and encoded action size."""
        slot_dim = self.architecture.perception.extractor.slot_dim
        num_proprio_tokens = math.ceil(self.proprio_size / slot_dim)
        return Sizes(self.num_objects + num_proprio_tokens, slot_dim, self.actions.size)

    @property
    def observation_shape(self) -> tuple[int, int]:
        """Shape of an observation, (slots, 2 * dim): each token and its change over the last step."""
        sizes = self.sizes
        return sizes.slots, 2 * sizes.dim
