"""Identity F1 scores (IDF1), which measure whether objects keep their slots: equation 10 of the COMPAS paper."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from worldmodel_env.metrics.overlaps import Overlaps, compute_pairwise_iou


def compute_trajectory_idf1(episode: Overlaps) -> float:
    """Return the IDF1 between consecutive frames of an episode.

    Each frame's slot masks are the targets for the next frame. A slot that is matched to itself is a true positive.
    As in the paper, a match has no IoU threshold, since an object may move by more than its width in one step.
    """
    num_true_positives = 0
    num_targets = 0
    num_predictions = 0
    for counts in episode.next_frame_counts:
        slot_indices, matched_indices = linear_sum_assignment(compute_pairwise_iou(counts), maximize=True)
        was_visible = counts.any(1)
        is_visible = counts.any(0)
        num_true_positives += int(np.count_nonzero((matched_indices == slot_indices) & was_visible & is_visible))
        num_targets += int(np.count_nonzero(was_visible))
        num_predictions += int(np.count_nonzero(is_visible))
    return _compute_f1(num_true_positives, num_targets, num_predictions)


def compute_episodic_idf1(episodes: Sequence[Overlaps]) -> float | None:
    """Return the IDF1 across episodes, or None if there are fewer than two.

    A reference episode assigns a slot to each object, and the frames of all other episodes are scored against that
    assignment. The result is the mean over all choices of the reference.
    """
    if len(episodes) < 2:
        return None
    tables = [episode.object_slot_counts for episode in episodes]
    match_counts = _sum_other_episodes([_count_matches(counts) for counts in tables])
    object_visibility_counts = _sum_other_episodes([counts[:, 1:].any(2).sum(0) for counts in tables])
    slot_visibility_counts = _sum_other_episodes([counts.any(1).sum(0) for counts in tables])

    scores = []
    for reference_index, reference_counts in enumerate(tables):
        object_indices, slot_indices = _match_objects(reference_counts.sum(0))
        num_true_positives = match_counts[reference_index, object_indices, slot_indices].sum()
        num_targets = object_visibility_counts[reference_index].sum()
        num_predictions = slot_visibility_counts[reference_index, slot_indices].sum()
        scores.append(_compute_f1(num_true_positives, num_targets, num_predictions))
    return float(np.mean(scores))


def _match_objects(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the object and slot indices of the Hungarian matching, without the background and disjoint pairs."""
    row_indices, slot_indices = linear_sum_assignment(compute_pairwise_iou(counts), maximize=True)
    is_match = (row_indices > 0) & (counts[row_indices, slot_indices] > 0)
    return row_indices[is_match] - 1, slot_indices[is_match]


def _count_matches(counts: np.ndarray) -> np.ndarray:
    """Return the number of frames in which each object is matched to each slot, shape (objects, slots)."""
    match_counts = np.zeros_like(counts[0, 1:])
    for frame_counts in counts:
        match_counts[_match_objects(frame_counts)] += 1
    return match_counts


def _sum_other_episodes(counts: Sequence[np.ndarray]) -> np.ndarray:
    """Return the leave-one-out sums: entry i is the sum of all entries of `counts` but i."""
    stacked_counts = np.stack(counts)
    return stacked_counts.sum(0) - stacked_counts


def _compute_f1(num_true_positives: int, num_targets: int, num_predictions: int) -> float:
    if num_targets + num_predictions == 0:
        return 1.0
    return float(2 * num_true_positives / (num_targets + num_predictions))
