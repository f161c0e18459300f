"""The in-memory record of an episode."""

from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from worldmodel_env.errors import UserError
from worldmodel_env.redaction import is_same_value
from worldmodel_env.spaces import ActionSpec

MAX_EPISODE_STEPS = 10_000
MAX_FRAME_SIZE = 1024
"""Maximum height and width of a stored frame, in pixels."""
DEFAULT_FPS = 10.0
FRAME_ARRAY_NAMES = ("frames", "pictured", "proprio", "masks")
"""The arrays of length T + 1."""
STEP_ARRAY_NAMES = ("actions", "rewards", "terminated", "truncated", "success")
"""The arrays of length T."""
ARRAY_NAMES = FRAME_ARRAY_NAMES + STEP_ARRAY_NAMES
"""The order is part of the file format, because the digest depends on it."""


@dataclass(frozen=True)
class Source:
    """Describes the env in which episodes were recorded."""

    env_id: str | None = None
    """The world name or Gymnasium id, if the env has either."""
    env_kwargs: dict[str, Any] = field(default_factory=dict)
    """The env's keyword arguments, with local paths redacted."""
    actions: ActionSpec | None = None
    """The action space, or None for video without actions."""
    objects: tuple[str, ...] = ()
    """Names of the objects that have the mask labels 1, 2, ..."""
    fps: float = field(default=DEFAULT_FPS, compare=False)
    """Frames per second."""
    camera: str | None = None
    """Key path of the image in the observation, or None for the default."""
    proprio: tuple[str, ...] | None = None
    """Key paths of the proprioception in the observation, or None for the default."""
    time_limit: int | None = field(default=None, compare=False)
    """Steps after which the env truncates an episode, if known."""

    def __eq__(self, other: object) -> bool:
        """Compare the fields, treating a path in `env_kwargs` as equal to its redacted form."""
        if not isinstance(other, Source):
            return NotImplemented
        names = [source_field.name for source_field in fields(self) if source_field.compare]
        return all(is_same_value(getattr(self, name), getattr(other, name)) for name in names)


@dataclass(frozen=True, eq=False)
class Episode:
    """T steps and T + 1 frames, where `actions[t]` leads from `frames[t]` to `frames[t + 1]`.

    Only `frames` is required. The constructor checks the lengths, and that all values are finite.
    """

    frames: np.ndarray
    """RGB images, uint8 (T + 1, height, width, 3)."""
    pictured: np.ndarray | None = None
    """Valid-frame mask, bool (T + 1,): False where the env could not render. None if all are valid."""
    proprio: np.ndarray | None = None
    """Proprioception, float32 (T + 1, proprio_size)."""
    masks: np.ndarray | None = None
    """Segmentation labels, (T + 1, height, width), with 0 for the background. For evaluation only."""
    actions: np.ndarray | None = None
    """Actions in the env's action space, (T, *action_shape)."""
    rewards: np.ndarray | None = None
    """Rewards, float32 (T,)."""
    terminated: np.ndarray | None = None
    """Gymnasium's termination flags, bool (T,)."""
    truncated: np.ndarray | None = None
    """Gymnasium's truncation flags, bool (T,)."""
    success: np.ndarray | None = None
    """The values of `info["is_success"]`, bool (T,)."""
    seed: int | None = None
    """The seed that was passed to `reset`."""
    policy: str | None = None
    """Name of the policy that selected the actions."""
    source: Source = field(default_factory=Source)
    """The env in which the episode was recorded."""

    def __post_init__(self) -> None:
        frames = self.frames
        if frames.dtype != np.uint8 or frames.ndim != 4 or frames.shape[-1] != 3 or len(frames) < 2:
            raise UserError(
                f"frames has dtype {frames.dtype} and shape {frames.shape}. "
                "Pass uint8 (num_frames, height, width, 3) with 2 or more frames."
            )
        for name, array in self.get_arrays().items():
            expected_length = len(frames) if name in FRAME_ARRAY_NAMES else self.steps
            if len(array) != expected_length:
                raise UserError(f"{len(frames)} frames need {expected_length} entries of {name}, got {len(array)}.")
            if array.dtype.kind == "f" and not np.isfinite(array).all():
                raise UserError(
                    f"The episode's {name} contain NaN or infinity. Correct the env or policy that produced them."
                )

    @property
    def steps(self) -> int:
        """T, the number of transitions."""
        return len(self.frames) - 1

    @property
    def valid_frames(self) -> np.ndarray:
        """The frames that the env rendered, uint8 (num_valid_frames, height, width, 3)."""
        return self.frames if self.pictured is None else self.frames[self.pictured]

    def get_arrays(self) -> dict[str, np.ndarray]:
        """Return the arrays that are not None, by field name."""
        return {name: getattr(self, name) for name in ARRAY_NAMES if getattr(self, name) is not None}
