"""Measures whether rollouts help a classifier to predict future collisions."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.slotpi.clips import NUM_CONTEXT_FRAMES, predict_future_slots, split_clip_slots
from benchmarks.slotpi.question_heads import Aloe, LinearReadout
from benchmarks.slotpi.questions import sample_balanced_questions, sample_multiple_choice_questions
from benchmarks.slotpi.study import Split, Study
from benchmarks.tables import Scores
from worldmodel_env.model import sample_rows
from worldmodel_env.perception import POSITION_DIM
from worldmodel_env.training.optimization import run_optimization

BATCH_SIZE = 64
WEIGHT_DECAY = 0.05
NOISE_STD = 0.05
SHIFT_STD = 0.2
MOTION_GAIN = 8.0


@dataclass(frozen=True)
class QuestionAnswering:
    """Trains three classifiers on object positions, and scores their accuracy on the test clips."""

    future_source: Literal["none", "predicted", "ground_truth"]
    """The future frames that a classifier receives after the context frames."""
    num_steps: int
    """Number of gradient steps for each classifier."""

    def __call__(self, study: Study, seed: int) -> Scores:
        train_features, train_labels = self._load_examples(study, "train")
        test_features, test_labels = self._load_examples(study, "test")
        _, num_frames, num_features = train_features.flatten(2).shape
        heads = {
            "linear": LinearReadout(num_frames, num_features, has_quadratic_features=False),
            "products": LinearReadout(num_frames, num_features, has_quadratic_features=True),
            "aloe": Aloe(num_frames, num_features),
        }

        scores: Scores = {}
        for name, head in heads.items():
            if isinstance(head, Aloe):
                learning_rate = 6e-3
                positives, negatives = sample_multiple_choice_questions(test_labels)
            else:
                learning_rate = 0.03
                positives, negatives = sample_balanced_questions(test_labels)
            self._train_head(head, train_features, train_labels, learning_rate)
            positive_logits = _compute_logits(head, test_features, positives)
            negative_logits = _compute_logits(head, test_features, negatives)
            is_correct = torch.cat([positive_logits > 0, negative_logits <= 0])
            scores[f"percent {name}"] = float(is_correct.float().mean())
            scores[f"percent {name} choice"] = float((positive_logits > negative_logits).float().mean())
            scores[f"{name} count"] = len(positives)
        return scores

    def _load_examples(self, study: Study, split: Split) -> tuple[Tensor, Tensor]:
        """Return the features and labels of each clip.

        Returns:
            The position and scaled velocity of each slot in every second frame, shape (clips, frames, slots, 2, 2),
            and whether each pair collides after the context, shape (clips, pairs).
        """
        trajectories = study.load_trajectories(split)
        slots, future_slots = split_clip_slots(trajectories)
        if self.future_source == "predicted":
            future_slots = predict_future_slots(study.load_model(), trajectories)
        if self.future_source != "none":
            slots = torch.cat([slots, future_slots], 1)
        positions = slots[..., :POSITION_DIM]
        velocities = MOTION_GAIN * positions.diff(dim=1)
        features = torch.stack([positions[:, 1::2], velocities[:, ::2]], 3)
        labels = study.load_contacts(split)[:, NUM_CONTEXT_FRAMES - 1 :].any(1)
        return features, labels

    def _train_head(self, head: nn.Module, features: Tensor, labels: Tensor, learning_rate: float) -> None:
        """Train `head` on batches that hold as many positive as negative questions."""
        half_batch_size = BATCH_SIZE // 2
        positives = labels.nonzero()
        negatives = (~labels).nonzero()
        targets = torch.cat([torch.ones(half_batch_size), torch.zeros(half_batch_size)])

        def compute_loss() -> Tensor:
            questions = torch.cat([sample_rows(positives, half_batch_size), sample_rows(negatives, half_batch_size)])
            clip_indices, pair_indices = questions.T
            logits = head(_augment_features(features[clip_indices]).flatten(2), pair_indices)
            return functional.binary_cross_entropy_with_logits(logits, targets)

        run_optimization("question answering", head, compute_loss, self.num_steps, learning_rate, WEIGHT_DECAY)


def _compute_logits(head: nn.Module, features: Tensor, questions: Tensor) -> Tensor:
    clip_indices, pair_indices = questions.T
    return head(features[clip_indices].flatten(2), pair_indices)


def _augment_features(features: Tensor) -> Tensor:
    """Reflect, perturb and translate each clip, which rarely changes its labels. Shape (batch, frames, slots, 2, 2)."""
    batch_size = len(features)
    reflection_noise, shift_noise = torch.randn(2, batch_size, 1, 1, 1, POSITION_DIM)
    slot_noise = torch.randn(batch_size, 1, *features.shape[2:])
    features = reflection_noise.sign() * features + NOISE_STD * slot_noise
    features[:, :, :, :1] += SHIFT_STD * shift_noise  # A translation changes positions, but not velocities.
    return features
