"""Compares dynamics architectures by the images, masks and slots that they predict for the collision clips."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from benchmarks.dynamics_replacement import train_replacement_dynamics
from benchmarks.slotpi.clips import NUM_CONTEXT_FRAMES, NUM_OBJECTS, predict_future_slots, split_clip_slots
from benchmarks.slotpi.lpips import compute_lpips
from benchmarks.slotpi.study import Study
from benchmarks.tables import Scores
from worldmodel_env import WorldModel
from worldmodel_env.episodes import Episode
from worldmodel_env.metrics.images import compute_image_scores
from worldmodel_env.metrics.overlaps import Overlaps
from worldmodel_env.metrics.prediction import compute_slot_mse
from worldmodel_env.metrics.segmentation import compute_ari, compute_assigned_iou
from worldmodel_env.training.presets import Preset

DECODED_STEPS = [4, 9, 14, 19]
"""Indices of the predicted frames that are decoded and scored. LPIPS uses only the last."""


@dataclass(frozen=True)
class VideoPrediction:
    """Trains dynamics on the slots of the study's model, and scores its rollouts on the test clips."""

    preset: Preset
    """Provides the architecture and the training settings of the dynamics."""
    num_decoded_clips: int
    """Number of clips on which images and masks are scored. Slot errors cover all clips."""

    def __call__(self, study: Study, seed: int) -> Scores:
        model = train_replacement_dynamics(
            study.load_model(), self.preset, study.load_trajectories("train"), study.create_stage_cache(seed)
        )
        trajectories = study.load_trajectories("test")
        predicted_slots = predict_future_slots(model, trajectories)

        frame_scores = []
        episodes = study.load_episodes("test")[: self.num_decoded_clips]
        for episode, clip_slots in zip(episodes, predicted_slots, strict=False):
            frame_scores.extend(_score_decoded_frames(model, episode, clip_slots))
        scores = {name: float(np.mean([frame[name] for frame in frame_scores])) for name in frame_scores[0]}
        scores["percent ssim"] = scores["ssim"]

        context_slots, target_slots = split_clip_slots(trajectories)
        slot_mse = compute_slot_mse(predicted_slots, target_slots)
        copy_mse = compute_slot_mse(context_slots[:, -1:], target_slots)
        scores["slot_mse_vs_copy"] = slot_mse / copy_mse
        return scores


def _score_decoded_frames(model: WorldModel, episode: Episode, predicted_slots: Tensor) -> list[Scores]:
    """Return the scores at each of DECODED_STEPS, for `predicted_slots` of shape (future frames, slots, dim)."""
    assert episode.masks is not None
    frame_indices = NUM_CONTEXT_FRAMES + np.array(DECODED_STEPS)
    target_frames = episode.frames[frame_indices]
    images, labels = model.encoder.decode(predicted_slots[DECODED_STEPS])
    lpips = compute_lpips(torch.from_numpy(target_frames[-1]), images[-1])
    num_slots = 1 + model.card.num_objects
    overlaps = Overlaps.from_labels(episode.masks[frame_indices], labels.numpy(), NUM_OBJECTS, num_slots)

    frame_scores = []
    for target, image, counts in zip(target_frames, images.numpy(), overlaps.object_slot_counts, strict=True):
        scores = compute_image_scores(target, image)
        scores["percent ari"] = compute_ari(counts)
        scores["percent fg_ari"] = compute_ari(counts[1:])
        scores["percent fg_miou"] = float(compute_assigned_iou(counts).mean())
        scores["lpips"] = lpips
        frame_scores.append(scores)
    return frame_scores
