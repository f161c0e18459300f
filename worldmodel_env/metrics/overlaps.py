"""Contingency tables of pixel labels, from which every segmentation metric is computed."""

from typing import NamedTuple

import numpy as np
import torch

from worldmodel_env.episodes import Episode
from worldmodel_env.errors import UserError
from worldmodel_env.perception import Perception


class Overlaps(NamedTuple):
    """The contingency tables of one episode, in pixels."""

    object_slot_counts: np.ndarray
    """Ground-truth labels against slots, shape (frames, 1 + objects, slots). Row 0 is the background."""
    next_frame_counts: np.ndarray
    """Each frame's slots against the next frame's, shape (frames - 1, slots, slots)."""

    @classmethod
    def from_labels(
        cls, target_labels: np.ndarray, predicted_labels: np.ndarray, num_objects: int, num_slots: int
    ) -> Overlaps:
        """Count the overlaps of two segmentations.

        Args:
            target_labels: Object labels in [0, num_objects], shape (frames, height, width). 0 is the background.
            predicted_labels: Slot indices in [0, num_slots), with the same shape.
            num_objects: Number of ground-truth objects, excluding the background.
            num_slots: Number of predicted labels, including a background slot.
        """
        return cls(
            _count_label_pairs(target_labels, predicted_labels, (1 + num_objects, num_slots)),
            _count_label_pairs(predicted_labels[:-1], predicted_labels[1:], (num_slots, num_slots)),
        )

    def truncate(self, num_steps: int) -> Overlaps:
        """Return the tables of the first `num_steps` steps, which span `num_steps + 1` frames."""
        return Overlaps(self.object_slot_counts[: num_steps + 1], self.next_frame_counts[:num_steps])


@torch.no_grad()
def count_overlaps(perception: Perception, episode: Episode, by_colour: bool = True) -> Overlaps:
    """Segment an episode's valid frames, and count the overlaps with its ground-truth masks.

    Args:
        perception: The module that segments the frames.
        episode: An episode with masks.
        by_colour: Refine the attention masks by pixel color, if `perception` supports that.

    Raises:
        UserError: If the episode has no masks.
    """
    if episode.masks is None:
        raise UserError(f"The episode with seed {episode.seed} has no masks. Collect with --masks.")
    target_labels = episode.masks if episode.pictured is None else episode.masks[episode.pictured]
    frames = torch.from_numpy(episode.valid_frames).to(perception.pixel_positions.device)
    predicted_labels = perception.segment(frames, by_colour).cpu().numpy()
    extractor = perception.settings.extractor
    num_slots = extractor.num_slots + 1 if extractor.has_background else extractor.num_slots
    return Overlaps.from_labels(target_labels, predicted_labels, len(episode.source.objects), num_slots)


def compute_pairwise_iou(counts: np.ndarray) -> np.ndarray:
    """Return the intersection over union (IoU) of each row with each column. It is 0 if both are empty.

    Args:
        counts: Contingency tables, shape (..., rows, columns). The result has the same shape.
    """
    unions = counts.sum(-2, keepdims=True) + counts.sum(-1, keepdims=True) - counts
    return counts / np.maximum(unions, 1)


def _count_label_pairs(row_labels: np.ndarray, column_labels: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Return one contingency table per frame, shape (frames, *shape)."""
    counts = np.zeros((len(row_labels), *shape), int)
    for table, rows, columns in zip(counts, row_labels, column_labels, strict=True):
        cell_indices = np.ravel_multi_index((rows, columns), shape).ravel()
        table[:] = np.bincount(cell_indices, minlength=table.size).reshape(shape)
    return counts
