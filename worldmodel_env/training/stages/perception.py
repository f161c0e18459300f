"""Trains perception: the DINO student, the extractor with its feature decoder, and the image decoder."""

import math
from collections.abc import Sequence
from dataclasses import field
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from tqdm.auto import tqdm

from worldmodel_env.episodes import Episode, Episodes
from worldmodel_env.perception import (
    DinoPCA,
    Extraction,
    PatchFeatures,
    Perception,
    PerceptionSettings,
    compute_attention_targets,
    compute_dino_features,
    estimate_background,
    find_prototypes,
    normalize_colors,
    render_segmentation,
)
from worldmodel_env.training import logger
from worldmodel_env.training.optimization import run_optimization
from worldmodel_env.training.stages.auxiliary_losses import AuxiliaryLossSettings, train_with_auxiliary_losses
from worldmodel_env.validation import BatchSize, NonNegativeInt, PositiveFloat, PositiveInt, validated_dataclass

NUM_BACKGROUND_FRAMES = 400
NUM_LOGGED_CLIPS = 6
NUM_PIXEL_SAMPLES = 128
INFERENCE_BATCH_SIZE = 8
ATTENTION_LOSS_WEIGHT = 5.0
MASK_LOSS_WEIGHT = 0.1


@validated_dataclass
class PerceptionTrainingSettings:
    """The training of the features, the extractor and the decoders."""

    num_clips: PositiveInt = 1200
    """Number of clips that are sampled from the episodes and kept in memory."""
    num_extra_frames: NonNegativeInt = 0
    """Number of frames of a clip after the extractor's window (Z in the paper)."""
    batch_size: BatchSize = 4
    """Number of clips per gradient step."""
    num_dino_frames: PositiveInt = 192
    """Number of frames on which the PCA and the DINO student are fitted."""
    student_steps: PositiveInt = 2000
    """Number of gradient steps of the DINO student."""
    extractor_steps: NonNegativeInt = 1200
    """Number of gradient steps of the extractor, if its objective is reconstruction."""
    image_decoder_steps: NonNegativeInt = 2000
    """Number of gradient steps of the image decoder."""
    learning_rate: PositiveFloat = 8e-3
    """Peak learning rate of these three networks."""
    background_estimator: Literal["median", "without_resting_objects"] = "median"
    """The per-pixel median includes objects that are mostly at rest. The other estimator removes them."""
    auxiliary_losses: AuxiliaryLossSettings = field(default_factory=AuxiliaryLossSettings)
    """The training of the extractor, if its objective is `auxiliary_losses`."""


def train_perception(
    episodes: Episodes,
    settings: PerceptionSettings,
    training: PerceptionTrainingSettings,
    device: torch.device,
    features: PatchFeatures | None = None,
) -> Perception:
    """Train a new perception module.

    Args:
        episodes: The training episodes.
        settings: The architecture. With prototypes, the result can have fewer slots.
        training: The training settings.
        device: The device to train on.
        features: Pretrained features to use instead of training new ones.

    Returns:
        The module, with frozen parameters.
    """
    clip_length = settings.extractor.window + training.num_extra_frames
    clips = sample_clips(episodes, training.num_clips, clip_length).to(device)
    frames = clips[:, -1]
    if features is None:
        features = PatchFeatures(settings.features, frame_size=frames.shape[1]).to(device)
        _train_features(features, frames[: training.num_dino_frames], training)
    perception = _initialize_perception(settings, features, frames[:NUM_BACKGROUND_FRAMES], training)
    if settings.uses_auxiliary_losses:
        train_with_auxiliary_losses(perception, episodes, training.auxiliary_losses)
    else:
        _train_extractor(perception, clips, training)
    train_image_decoder(perception, clips, training)
    logger.log_image(
        "frames, segmentations and reconstructions", _render_overview(perception, clips[:NUM_LOGGED_CLIPS])
    )
    return perception.requires_grad_(False)


def sample_clips(episodes: Sequence[Episode], num_clips: int, clip_length: int) -> Tensor:
    """Sample uint8 clips, shape (num_clips, clip_length, size, size, 3), in random order.

    A clip that would start before its episode repeats the first frame.
    """
    episode_indices = torch.randperm(len(episodes))[: max(1, num_clips // 2)].tolist()
    clips_per_episode = math.ceil(num_clips / len(episode_indices))
    offsets = np.arange(1 - clip_length, 1)
    episode_clips = []
    for episode_index in tqdm(episode_indices, desc="reading clips", unit="episode"):
        frames = episodes[episode_index].valid_frames
        end_indices = torch.randint(len(frames), (clips_per_episode, 1)).numpy()
        episode_clips.append(frames[(end_indices + offsets).clip(min=0)])
    clips = torch.from_numpy(np.concatenate(episode_clips))
    return clips[torch.randperm(len(clips))[:num_clips]]


def compute_extractor_loss(perception: Perception, features: Tensor, extraction: Extraction) -> Tensor:
    """Compute the feature reconstruction loss on a random quarter of the patches.

    With prototypes, two cross-entropy terms are added: from the prototypes' targets to the
    attention, and from the attention to the decoder's masks.

    Args:
        perception: The module that is being trained.
        features: Shape (batch, time, patches, channels).
        extraction: The extractor's result for `features`.
    """
    extractor = perception.extractor
    features = features.flatten(0, 1)
    slots = extraction.slots.flatten(0, 1)
    attention = extraction.attention.flatten(0, 1)
    num_patches = features.shape[1]
    patch_indices = torch.randperm(num_patches)[: max(1, num_patches // 4)]
    decoded = perception.decode_features(slots, patch_indices)
    reconstruction_loss = functional.mse_loss(decoded.values, features[:, patch_indices])
    if extractor.prototypes is None or extractor.background_features is None:
        return reconstruction_loss
    mask_loss = -(attention[..., patch_indices].detach() * decoded.log_masks).sum(1).mean()
    targets = compute_attention_targets(features, extractor.background_features, extractor.prototypes)
    attention_loss = -(targets * attention.clamp(min=1e-12).log()).sum(1).mean()
    return reconstruction_loss + ATTENTION_LOSS_WEIGHT * attention_loss + MASK_LOSS_WEIGHT * mask_loss


def train_image_decoder(perception: Perception, clips: Tensor, training: PerceptionTrainingSettings) -> None:
    """Train the image decoder on the colors and segmentation labels of each clip's last frame.

    Args:
        perception: A module with a trained extractor.
        clips: uint8, shape (clips, time, size, size, 3).
        training: The training settings.
    """
    slots, labels = _extract_slots_and_labels(perception, clips)
    colors = clips[:, -1].flatten(1, 2)
    background = normalize_colors(perception.background_image)

    def compute_loss() -> Tensor:
        frame_indices = torch.randint(len(clips), (4 * training.batch_size, 1))
        pixel_indices = torch.randint(len(background), (NUM_PIXEL_SAMPLES,))
        positions = perception.pixel_positions[pixel_indices]
        decoded = perception.image_decoder(slots[frame_indices[:, 0]], positions, background[pixel_indices])
        mask_loss = functional.nll_loss(decoded.log_masks, labels[frame_indices, pixel_indices].long())
        target_colors = normalize_colors(colors[frame_indices, pixel_indices])
        return functional.mse_loss(decoded.values, target_colors) + mask_loss

    run_optimization(
        "image decoder", perception.image_decoder, compute_loss, training.image_decoder_steps, training.learning_rate
    )


def _train_features(features: PatchFeatures, frames: Tensor, training: PerceptionTrainingSettings) -> None:
    """Fit the PCA of the DINO features, and distill it if `features` has a student."""
    network = features.dino
    if network is None:
        return
    pca = network if isinstance(network, DinoPCA) else DinoPCA(features.settings, features.grid_size)
    batches = tqdm(frames.split(INFERENCE_BATCH_SIZE), desc="DINO features")
    dino_features = torch.cat([compute_dino_features(batch, pca.grid_size, pca.num_blocks) for batch in batches])
    pca.to(frames.device).fit(dino_features)
    if network is pca:
        return
    targets = pca.project(dino_features)

    def compute_loss() -> Tensor:
        frame_indices = torch.randint(len(frames), (training.batch_size,))
        return functional.mse_loss(network(frames[frame_indices]), targets[frame_indices])

    run_optimization("DINO student", network, compute_loss, training.student_steps, training.learning_rate)


@torch.no_grad()
def _initialize_perception(
    settings: PerceptionSettings, features: PatchFeatures, frames: Tensor, training: PerceptionTrainingSettings
) -> Perception:
    """Create a module whose background and prototypes are estimated from `frames`."""
    frame_features = torch.cat([features(batch) for batch in frames.split(32)])
    if training.background_estimator == "median":
        background_image = frames.median(0).values
        background_features = frame_features.median(0).values
    else:
        background_image = estimate_background(frames, settings.features.patch_size)
        background_features = features(background_image[None])[0]
    prototypes = None
    if settings.extractor.has_prototypes:
        prototypes = find_prototypes(
            frame_features, background_features, settings.extractor.num_slots, settings.features.color_weight
        )
        settings = settings.with_prototypes(prototypes)

    perception = Perception(settings, frame_size=frames.shape[1]).to(frames.device)
    perception.features = features
    perception.background_image = background_image.flatten(0, 1)
    perception.extractor.prototypes = prototypes
    if settings.extractor.has_background:
        perception.extractor.background_features = background_features
    return perception


def _train_extractor(perception: Perception, clips: Tensor, training: PerceptionTrainingSettings) -> None:
    with torch.no_grad():
        clip_features = torch.cat([perception.features(batch).half() for batch in clips.split(INFERENCE_BATCH_SIZE)])

    def compute_loss() -> Tensor:
        features = clip_features[torch.randint(len(clips), (training.batch_size,))].float()
        return compute_extractor_loss(perception, features, perception.extractor(features))

    modules = nn.ModuleList([perception.extractor, perception.feature_decoder])
    run_optimization("extractor", modules, compute_loss, training.extractor_steps, training.learning_rate)


@torch.no_grad()
def _extract_slots_and_labels(perception: Perception, clips: Tensor) -> tuple[Tensor, Tensor]:
    """Return the slots of each clip's last frame, and the image decoder's labels, shape (clips, pixels)."""
    # Label 0 of the image decoder is the background, even if the extractor has none.
    label_offset = 0 if perception.settings.extractor.has_background else 1
    slots = []
    labels = []
    for batch in clips.split(INFERENCE_BATCH_SIZE):
        extraction = perception(batch)
        batch_slots = extraction.slots[:, -1]
        batch_labels = perception.compute_labels(batch[:, -1], batch_slots, extraction.attention[:, -1])
        slots.append(batch_slots)
        labels.append(batch_labels.flatten(1).byte() + label_offset)
    return torch.cat(slots), torch.cat(labels)


@torch.no_grad()
def _render_overview(perception: Perception, clips: Tensor) -> np.ndarray:
    """Return an image with one row each of frames, segmentations and reconstructions."""
    clip_arrays = clips.cpu().numpy()
    reconstructions = perception.decode(perception(clips).slots[:, -1]).images.cpu().numpy()
    segmentations = [render_segmentation(perception, clip)[-1] for clip in clip_arrays]
    rows = [list(clip_arrays[:, -1]), segmentations, list(reconstructions)]
    return np.vstack([np.hstack(row) for row in rows])
