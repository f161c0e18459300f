"""Experiments that train an extractor on Push."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from benchmarks.compas.dynamics import compute_horizon_scores
from benchmarks.compas.study import CPU, PUSH, Study
from benchmarks.tables import Scores
from worldmodel_env import Episodes, WorldModel, load
from worldmodel_env.metrics.masks import compute_fixed_iou, compute_mask_scores
from worldmodel_env.metrics.overlaps import count_overlaps
from worldmodel_env.model import sample_rows
from worldmodel_env.perception import Perception, PerceptionSettings
from worldmodel_env.training.encoding import encode_episodes, encode_trajectories
from worldmodel_env.training.optimization import run_optimization
from worldmodel_env.training.presets import Preset
from worldmodel_env.training.stages.dynamics import train_dynamics
from worldmodel_env.training.stages.perception import (
    PerceptionTrainingSettings,
    compute_extractor_loss,
    sample_clips,
    train_image_decoder,
    train_perception,
)
from worldmodel_env.training.stages.squared_error import compute_rollout_error

EPISODE_LENGTHS = (20, 100)
IMAGE_DECODER_STEPS = 600


@dataclass(frozen=True)
class Segmentation:
    """Trains an extractor, and scores its masks on the first steps of the test episodes."""

    settings: PerceptionSettings
    training: PerceptionTrainingSettings

    def __call__(self, study: Study, seed: int) -> Scores:
        perception = _train_extractor(study, self.settings, self.training)
        _, test_episodes = study.load_dino_episodes()
        object_names = test_episodes.get_common_source().objects
        episode_overlaps = [count_overlaps(perception, episode) for episode in test_episodes]
        scores = {}
        for num_steps in EPISODE_LENGTHS:
            truncated_overlaps = [overlaps.truncate(num_steps) for overlaps in episode_overlaps]
            for name, value in compute_mask_scores(truncated_overlaps).items():
                if value is not None:
                    scores[f"{name} {num_steps}"] = value
            ious = compute_fixed_iou(truncated_overlaps, object_names).values()
            scores[f"object_iou {num_steps}"] = sum(ious) / len(ious)
        return scores


@dataclass(frozen=True)
class ExtractorAndDynamics:
    """Trains an extractor and dynamics, separately or end to end, and scores open-loop rollouts."""

    preset: Preset
    is_end_to_end: bool

    def __call__(self, study: Study, seed: int) -> Scores:
        preset = self.preset
        train_episodes, test_episodes = study.load_dino_episodes()
        model = WorldModel(replace(load(PUSH).card, architecture=preset.architecture, proprio_size=0))
        training = replace(preset.perception, extractor_steps=0) if self.is_end_to_end else preset.perception
        perception = _train_extractor(study, preset.architecture.perception, training)
        model.encoder.perception = perception
        if self.is_end_to_end:
            self._train_end_to_end(model, train_episodes)
        columns = encode_episodes(perception, train_episodes)
        model.encoder.calibrate(columns["slots"], columns["proprio"][:, :0])
        if not self.is_end_to_end:
            train_dynamics(model, encode_trajectories(model, train_episodes), preset.dynamics)
        clips = sample_clips(train_episodes, training.num_clips, perception.settings.extractor.window)
        train_image_decoder(perception, clips, replace(training, image_decoder_steps=IMAGE_DECODER_STEPS))
        return compute_horizon_scores(model, test_episodes, encode_trajectories(model, test_episodes))

    def _train_end_to_end(self, model: WorldModel, episodes: Episodes) -> None:
        training = self.preset.perception
        perception = model.encoder.perception
        normalizer = model.encoder.slot_normalizer
        trajectories = encode_trajectories(model, episodes)
        frames = torch.cat([torch.from_numpy(episode.frames) for episode in episodes])
        num_burn_in_steps = model.dynamics.num_burn_in_steps
        horizon = self.preset.dynamics.sequence_length
        num_clip_steps = num_burn_in_steps + horizon
        start_rows = (trajectories.steps_remaining >= num_clip_steps).nonzero()[:, 0]

        def compute_loss() -> Tensor:
            clip_rows = trajectories.get_clip_rows(sample_rows(start_rows, training.batch_size), num_clip_steps)
            features = perception.features(frames[clip_rows])
            extraction = perception.extractor(features)
            slots = extraction.slots.flatten(0, 1)
            # With batch statistics, the extractor cannot reduce the error by shrinking the slots.
            normalizer.fit(slots)
            clips = replace(trajectories[clip_rows.flatten()], slots=normalizer(slots))
            rollout_rows = num_burn_in_steps + clip_rows.shape[1] * torch.arange(len(clip_rows))
            rollout_error = compute_rollout_error(model, clips, rollout_rows, horizon)
            return compute_extractor_loss(perception, features, extraction) + rollout_error / slots.shape[-1]

        modules = nn.ModuleList([perception.extractor, perception.feature_decoder, model.dynamics])
        run_optimization("end to end", modules, compute_loss, training.extractor_steps, training.learning_rate)


def _train_extractor(study: Study, settings: PerceptionSettings, training: PerceptionTrainingSettings) -> Perception:
    """Train perception without its image decoder. Frozen DINO features come from the study's cache."""
    features = study.load_dino_features() if settings.features.dino_mode == "frozen" else None
    train_episodes, _ = study.load_dino_episodes()
    return train_perception(train_episodes, settings, replace(training, image_decoder_steps=0), CPU, features)
