"""Open-loop rollouts of recorded actions, and their error as a function of the horizon."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from worldmodel_env.metrics.prediction import FIRST_START_STEP, select_start_rows
from worldmodel_env.metrics.signals import MAX_ERROR_RATIO, Predictions, clip_rewards, compute_continuation
from worldmodel_env.model import Trajectories, WorldModel

MAX_HORIZON = 60
MAX_ROLLOUTS = 256
"""Limits the rollouts from the beginning of an episode and, separately, those from later frames."""
MAX_SLOT_ERROR = 0.25
"""Maximum slot error of an accurate step, as a fraction of the slots' variance."""
MAX_STEP_ERROR_RATIO = 0.9
"""Maximum slot error at any one step, relative to the copy baseline. MAX_ERROR_RATIO bounds the mean over steps."""
MIN_MOTION = 1e-3
"""A scene is static if the copy baseline's error stays below this fraction of the slots' variance."""


class OpenLoopRollouts(NamedTuple):
    """The result of `replay_actions`. The first rollouts are one per episode, in the order of the episodes."""

    start_rows: Tensor
    """The trajectory row at which each rollout starts, shape (num_rollouts,)."""
    slots: Tensor
    """Shape (num_rollouts, horizon, slots, dim). Steps past the end of an episode are padding."""
    slot_errors: np.ndarray
    """Mean squared slot error at each step, as a fraction of the slots' variance, shape (horizon,)."""
    copy_errors: np.ndarray
    """The same error for the copy baseline, which repeats the last observed frame."""
    uncertainties: np.ndarray
    """Mean epistemic uncertainty at each step, shape (horizon,)."""
    real_returns: np.ndarray
    """Sum of the recorded rewards over the first rollout of each episode, shape (num_episodes,)."""
    imagined_returns: np.ndarray
    """Sum of the predicted rewards over the same steps."""
    predictions: Predictions
    """Rewards and terminations of every rollout step that is not padding."""
    step_indices: Tensor
    """Index of each of those steps in its rollout, shape (num_steps,)."""

    def get_predictions(self, horizon: int) -> Predictions:
        """Return the predictions of the first `horizon` steps of every rollout."""
        is_within_horizon = self.step_indices < horizon
        return Predictions(*(column[is_within_horizon] for column in self.predictions))

    @property
    def is_static(self) -> bool:
        """Whether the slots change too little to test the dynamics."""
        return bool(self.copy_errors.max() < MIN_MOTION)

    @property
    def slot_horizon(self) -> int:
        """Number of leading steps whose error is within MAX_SLOT_ERROR and below the copy baseline by a margin."""
        if self.is_static:
            return 0
        # With periodic motion, the copy baseline is exact again after each period, and no model could beat that.
        baseline = np.maximum.accumulate(self.copy_errors)
        is_accurate = (self.slot_errors <= MAX_SLOT_ERROR) & (self.slot_errors < MAX_STEP_ERROR_RATIO * baseline)
        has_mean_margin = self.slot_errors.cumsum() <= MAX_ERROR_RATIO * self.copy_errors.cumsum()
        indices = np.flatnonzero(np.logical_and.accumulate(is_accurate) & has_mean_margin)
        return int(indices[-1]) + 1 if len(indices) else 0


@torch.no_grad()
def replay_actions(model: WorldModel, trajectories: Trajectories) -> OpenLoopRollouts:
    """Roll out the recorded actions for up to MAX_HORIZON steps, and compare the result with the recording.

    Args:
        model: The evaluated model.
        trajectories: Episodes encoded by `model`.
    """
    early_rows, later_rows = _select_early_and_later_starts(trajectories)
    start_rows = torch.cat([early_rows, later_rows])
    horizon = min(MAX_HORIZON, int(trajectories.steps_remaining[start_rows].max()))
    window_rows, window_weights = trajectories.get_windows(start_rows, horizon)
    rows = window_rows.T
    step_weights = window_weights.T
    frame_weights = step_weights * trajectories.has_valid_frame[rows + 1]

    future = model.rollout_encoded(model.burn_in_state(trajectories, start_rows), trajectories.actions[rows])

    num_objects = model.card.num_objects
    object_slots = trajectories.slots[:, :num_objects]
    variance = object_slots.var(0, correction=0).sum().clamp(min=1e-9)
    target_slots = object_slots[rows + 1]
    slot_errors = (future.slots[:, :, :num_objects] - target_slots).square().sum((2, 3)) / variance
    copy_errors = (object_slots[start_rows, None] - target_slots).square().sum((2, 3)) / variance

    rewards = clip_rewards(model, future.reward)
    target_rewards = trajectories.rewards[rows]
    valid_mask = step_weights.bool()
    predictions = Predictions(
        rewards=rewards[valid_mask],
        target_rewards=target_rewards[valid_mask],
        termination_probabilities=future.terminated[valid_mask],
        target_terminations=trajectories.terminated[rows][valid_mask],
        continuation_probabilities=compute_continuation(future.terminated)[valid_mask],
    )
    num_episodes = len(early_rows)
    return OpenLoopRollouts(
        start_rows=start_rows,
        slots=future.slots,
        slot_errors=_average_rollouts(slot_errors, frame_weights),
        copy_errors=_average_rollouts(copy_errors, frame_weights),
        uncertainties=_average_rollouts(future.doubt, frame_weights),
        real_returns=(target_rewards * step_weights).sum(1)[:num_episodes].cpu().numpy(),
        imagined_returns=(rewards * step_weights).sum(1)[:num_episodes].cpu().numpy(),
        predictions=predictions,
        step_indices=valid_mask.nonzero()[:, 1],
    )


def _select_early_and_later_starts(trajectories: Trajectories) -> tuple[Tensor, Tensor]:
    """Return one start row near the beginning of each episode, and evenly spaced later ones.

    The beginning alone can be easier than the rest of an episode, for example because nothing moves yet.
    """
    reset_rows = (trajectories.step_index == 0).nonzero()[:MAX_ROLLOUTS, 0]
    early_rows = reset_rows + (trajectories.steps_remaining[reset_rows] - 1).clamp(max=FIRST_START_STEP)
    later_rows = select_start_rows(trajectories, horizon=1)
    later_rows = later_rows[trajectories.step_index[later_rows] > FIRST_START_STEP]
    stride = len(later_rows) // MAX_ROLLOUTS + 1
    return early_rows, later_rows[::stride]


def _average_rollouts(values: Tensor, weights: Tensor) -> np.ndarray:
    """Return the weighted mean at each step, from shape (num_rollouts, horizon) to (horizon,)."""
    return ((values * weights).sum(0) / weights.sum(0).clamp(min=1)).cpu().numpy()
