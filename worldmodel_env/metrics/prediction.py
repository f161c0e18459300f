"""Slot and image errors at the last step of open-loop rollouts: equation 9 of the COMPAS paper."""

import numpy as np
import torch
from torch import Tensor

from worldmodel_env.episodes import Episodes
from worldmodel_env.metrics.images import compute_image_scores
from worldmodel_env.model import Trajectories, WorldModel

FIRST_START_STEP = 3
"""Index of the frame at which the first rollout of an episode starts."""
START_INTERVAL = 10
"""Number of frames between the starts of rollouts in one episode."""
BATCH_SIZE = 1024


@torch.no_grad()
def compute_prediction_scores(
    model: WorldModel, episodes: Episodes, trajectories: Trajectories, horizon: int | None = None
) -> dict[str, float | None]:
    """Roll out the recorded actions, and score the last step.

    Args:
        model: The evaluated model.
        episodes: The recorded episodes.
        trajectories: `episodes`, encoded by `model`.
        horizon: Rollout length, in steps. If None, each episode has one rollout, which ends at its last valid frame.

    Returns:
        "slot_mse", its ratio "slot_mse_vs_copy" to that of the copy baseline (None if the slots are constant), the
        keys of `compute_image_scores`, and the number of "rollouts". Empty if no episode is long enough.
    """
    if horizon is None:
        start_rows, end_rows = _select_full_length_rollouts(trajectories)
    else:
        start_rows = select_start_rows(trajectories, horizon)
        end_rows = start_rows + horizon
    if len(start_rows) == 0:
        return {}

    batches = zip(start_rows.split(BATCH_SIZE), end_rows.split(BATCH_SIZE), strict=True)
    predicted_slots = torch.cat([_predict_final_slots(model, trajectories, *batch) for batch in batches])
    num_objects = model.card.num_objects
    target_slots = trajectories.slots[end_rows, :num_objects]
    slot_mse = compute_slot_mse(predicted_slots[:, :num_objects], target_slots)
    copy_mse = compute_slot_mse(trajectories.slots[start_rows, :num_objects], target_slots)
    return {
        "slot_mse": slot_mse,
        "slot_mse_vs_copy": slot_mse / copy_mse if copy_mse else None,
        **_score_decoded_images(model, episodes, trajectories, predicted_slots, end_rows),
        "rollouts": len(end_rows),
    }


def compute_slot_mse(prediction: Tensor, target: Tensor) -> float:
    """Return the squared L2 error of a slot, averaged over all leading axes.

    Args:
        prediction: Shape (..., dim).
        target: Broadcastable to that shape.
    """
    return float((prediction - target).square().sum(-1).mean())


def select_start_rows(trajectories: Trajectories, horizon: int) -> Tensor:
    """Return the rows at which evaluation rollouts start: frames 3, 13, 23 and so on of each episode.

    Args:
        trajectories: The encoded episodes.
        horizon: Rollout length, in steps. A rollout must fit in its episode, and start and end at valid frames.

    Returns:
        Row indices, shape (num_rollouts,).
    """
    is_start = trajectories.step_index % START_INTERVAL == FIRST_START_STEP
    rows = (is_start & (trajectories.steps_remaining >= horizon)).nonzero()[:, 0]
    return rows[trajectories.has_valid_frame[rows] & trajectories.has_valid_frame[rows + horizon]]


def _select_full_length_rollouts(trajectories: Trajectories) -> tuple[Tensor, Tensor]:
    """Return the start and end rows of one rollout per episode, which has at least one step."""
    valid_rows = (trajectories.has_valid_frame & (trajectories.step_index > 0)).nonzero()[:, 0]
    _, row_counts = trajectories.get_episode_indices()[valid_rows].unique_consecutive(return_counts=True)
    end_rows = valid_rows[row_counts.cumsum(0) - 1]
    lengths = (trajectories.step_index[end_rows] - FIRST_START_STEP).clamp(min=1)
    return end_rows - lengths, end_rows


def _predict_final_slots(model: WorldModel, trajectories: Trajectories, start_rows: Tensor, end_rows: Tensor) -> Tensor:
    """Return the slots at the last step of rollouts of unequal length, shape (batch, slots, dim)."""
    lengths = end_rows - start_rows
    window_rows, _ = trajectories.get_windows(start_rows, int(lengths.max()))
    state = model.burn_in_state(trajectories, start_rows)
    final_slots = state.slots.clone()
    for num_steps, rows in enumerate(window_rows, 1):
        state = model.step_dynamics(state, trajectories.actions[rows])
        is_final_step = lengths == num_steps
        final_slots[is_final_step] = state.slots[is_final_step]
    return final_slots


def _score_decoded_images(
    model: WorldModel, episodes: Episodes, trajectories: Trajectories, predicted_slots: Tensor, end_rows: Tensor
) -> dict[str, float]:
    """Return the mean image scores. Decoding is slow, so only the first rollout of each episode is scored."""
    rollout_episodes = trajectories.get_episode_indices()[end_rows].cpu()
    episode_indices, rollout_indices = np.unique(rollout_episodes, return_index=True)
    scores = []
    for episode_index, rollout_index in zip(episode_indices.tolist(), rollout_indices.tolist(), strict=True):
        frame_index = int(trajectories.step_index[end_rows[rollout_index]])
        target = episodes.read_frames(episode_index, frame_index)
        prediction = model.decode(predicted_slots[rollout_index]).cpu().numpy()
        scores.append(compute_image_scores(target, prediction))
    return {name: float(np.mean([image_scores[name] for image_scores in scores])) for name in scores[0]}
