"""Aggregates the segmentation metrics over a set of episodes."""

from collections.abc import Sequence

import numpy as np

from worldmodel_env.episodes import Episode
from worldmodel_env.metrics.idf1 import compute_episodic_idf1, compute_trajectory_idf1
from worldmodel_env.metrics.overlaps import Overlaps, count_overlaps
from worldmodel_env.metrics.segmentation import compute_ari, compute_assigned_iou, compute_mbo
from worldmodel_env.perception import Perception

MASK_SCORES = ("ari", "fg_ari", "mbo", "trajectory_idf1", "episodic_idf1", "framewise_iou")
"""The keys of the result of `compute_mask_scores`."""


def compute_mask_scores(episodes: Sequence[Overlaps]) -> dict[str, float | None]:
    """Compute every segmentation metric.

    ARI and mBO are video-level: they pool all pixels of an episode, so an identity switch lowers them.
    `framewise_iou` matches slots to objects in each frame, which suits objects with identical appearance.

    Args:
        episodes: The contingency tables of each episode.

    Returns:
        The mean of each metric in MASK_SCORES, or None if it is undefined for these episodes.
    """
    video_tables = [episode.object_slot_counts.sum(0) for episode in episodes]
    tables_with_objects = [counts for counts in video_tables if counts[1:].any()]
    return {
        "ari": _compute_mean([compute_ari(counts) for counts in video_tables]),
        "fg_ari": _compute_mean([compute_ari(counts[1:]) for counts in tables_with_objects]),
        "mbo": _compute_mean([compute_mbo(counts) for counts in tables_with_objects]),
        "trajectory_idf1": _compute_mean([compute_trajectory_idf1(episode) for episode in episodes]),
        "episodic_idf1": compute_episodic_idf1(episodes),
        "framewise_iou": _compute_framewise_iou(episodes),
    }


def compute_fixed_iou(episodes: Sequence[Overlaps], object_names: Sequence[str]) -> dict[str, float]:
    """Return each object's IoU by name, under one assignment of slots for all episodes.

    Args:
        episodes: The contingency tables of each episode.
        object_names: The names of the ground-truth labels 1, 2 and so on.
    """
    counts = np.sum([episode.object_slot_counts.sum(0) for episode in episodes], 0)
    return dict(zip(object_names, compute_assigned_iou(counts).tolist(), strict=True))


def compute_object_iou(perception: Perception, episodes: Sequence[Episode]) -> dict[str, float]:
    """Segment episodes, and return the result of `compute_fixed_iou`.

    Args:
        perception: The module that segments the frames.
        episodes: Episodes of one env, with masks.
    """
    overlaps = [count_overlaps(perception, episode) for episode in episodes]
    return compute_fixed_iou(overlaps, episodes[0].source.objects)


def _compute_framewise_iou(episodes: Sequence[Overlaps]) -> float | None:
    ious: list[float] = []
    for episode in episodes:
        for counts in episode.object_slot_counts:
            is_visible = counts[1:].any(1)
            ious.extend(compute_assigned_iou(counts)[is_visible])
    return _compute_mean(ious)


def _compute_mean(values: Sequence[float]) -> float | None:
    return float(np.mean(values)) if values else None
