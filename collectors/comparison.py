"""Compares two rollouts of one seed, with tolerances for numerical and rendering noise."""

import numpy as np

from collectors.episodes import Rollout
from worldmodel_env.episodes import Episode

STATE_FIELDS = ("proprio", "rewards", "terminated", "truncated", "success")
"""The fields of `Episode` that depend on the env's state but not on its renderer."""

STATE_TOLERANCE = 1e-5
"""Error of a state field, relative to its largest magnitude in the episode."""

ACTION_TOLERANCE = 1e-4
"""Relative error of the actions. A network's output depends slightly on the number of threads."""

FRAME_TOLERANCE = 0.01
"""Mean absolute error of a frame, in intensity levels of 0 to 255."""


def find_differences(actual: Rollout, expected: Rollout, frame_noise: float = 0.0) -> set[str]:
    """Return the names of the fields that differ between two rollouts.

    Args:
        actual: A replay. Its policy actions, if it has any, are compared under the name "actions".
        expected: The reference rollout.
        frame_noise: Frame error between equivalent rollouts, which increases the frame tolerance.
    """
    differences = set()
    for name in STATE_FIELDS:
        if not _is_close(getattr(actual.episode, name), getattr(expected.episode, name), STATE_TOLERANCE):
            differences.add(name)
    if compute_frame_error(actual.episode, expected.episode) > FRAME_TOLERANCE + 2 * frame_noise:
        differences.add("frames")
    has_policy = actual.policy_actions is not None
    if has_policy and not _is_close(actual.policy_actions, expected.policy_actions, ACTION_TOLERANCE):
        differences.add("actions")
    return differences


def compute_frame_error(first: Episode, second: Episode) -> float:
    """Return the largest mean absolute error of a frame, from 0 to 255, or 255 for unequal shapes."""
    if first.frames.shape != second.frames.shape:
        return 255.0
    return max(
        float(np.abs(np.subtract(first_frame, second_frame, dtype=np.int16)).mean())
        for first_frame, second_frame in zip(first.frames, second.frames, strict=True)
    )


def _is_close(actual: np.ndarray | None, expected: np.ndarray | None, relative_tolerance: float) -> bool:
    if actual is None or expected is None:
        return actual is expected
    if actual.shape != expected.shape or expected.dtype.kind != "f":
        return np.array_equal(actual, expected)
    max_magnitude = np.abs(expected).max(initial=0)
    return np.allclose(actual, expected, rtol=0, atol=relative_tolerance * max_magnitude)
