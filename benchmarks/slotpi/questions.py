"""Samples the test questions about collisions. A question is a row of (clip index, pair index)."""

import torch
from torch import Tensor
from torch.nn import functional


def sample_balanced_questions(labels: Tensor) -> tuple[Tensor, Tensor]:
    """Return positive and negative questions, with equally many of each for every pair of objects.

    Args:
        labels: Whether each pair collides in each clip, boolean of shape (clips, pairs).

    Returns:
        The positives and the negatives, each of shape (num_questions, 2).
    """
    generator = torch.Generator().manual_seed(0)

    def sample_questions(clip_indices: Tensor, pair_index: int, num_questions: int) -> Tensor:
        order = torch.randperm(len(clip_indices), generator=generator)
        return functional.pad(clip_indices[order[:num_questions]], (0, 1), value=pair_index)

    positives = []
    negatives = []
    for pair_index, pair_labels in enumerate(labels.T):
        positive_clips = pair_labels.nonzero()
        negative_clips = (~pair_labels).nonzero()
        num_questions = min(len(positive_clips), len(negative_clips))
        positives.append(sample_questions(positive_clips, pair_index, num_questions))
        negatives.append(sample_questions(negative_clips, pair_index, num_questions))
    return torch.cat(positives), torch.cat(negatives)


def sample_multiple_choice_questions(labels: Tensor) -> tuple[Tensor, Tensor]:
    """Return every colliding pair, each with a random pair of the same clip that does not collide.

    Args:
        labels: Whether each pair collides in each clip, boolean of shape (clips, pairs).

    Returns:
        The positives and the negatives, each of shape (num_questions, 2). Clips without a negative are omitted.
    """
    has_negative = ~labels.all(1, keepdim=True)
    positives = (labels & has_negative).nonzero()
    clip_indices = positives[:, 0]
    negative_weights = (~labels[clip_indices]).float()
    negative_pairs = torch.multinomial(negative_weights, 1, generator=torch.Generator().manual_seed(0))
    return positives, torch.cat([clip_indices[:, None], negative_pairs], 1)
