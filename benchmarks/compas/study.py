"""The episodes, slots and DINO features that the COMPAS experiments share."""

import functools
import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import torch
from torch import Tensor
from tqdm.auto import tqdm

import worldmodel
from collectors.env_factory import EnvFactory
from collectors.policies import resolve_policy
from collectors.recording import record_steps
from worldmodel_env import Episodes, load
from worldmodel_env.model import Trajectories
from worldmodel_env.perception import PatchFeatures
from worldmodel_env.training.encoding import encode_trajectories
from worldmodel_env.training.presets import PAPER
from worldmodel_env.training.stage_cache import StageCache
from worldmodel_env.worlds import EVALUATION_SEED, TUNING_SEED

PUSH = "causalworld-push"
TEST_EPISODE_STEPS = 100
CPU = torch.device("cpu")

type Split = Literal["train", "test"]


@dataclass(frozen=True)
class DataSettings:
    """Dataset sizes and seeds."""

    num_train_steps: int = 10_000
    """Number of recorded steps per world, on which dynamics are trained."""
    num_test_episodes: int = 20
    """Number of test episodes per world, of up to 100 steps each."""
    num_dino_train_episodes: int = 60
    """Number of Push episodes on which extractors are trained."""
    num_dino_test_episodes: int = 6
    """Number of Push episodes on which extractors are scored."""
    test_seed: int = EVALUATION_SEED
    """Seed of the first test episode. Pass 900000 to tune hyperparameters."""


class CachedFeatures(PatchFeatures):
    """Looks up precomputed DINO features by the content of a frame.

    Args:
        frames: uint8, shape (num_frames, height, width, 3).
        features: The features of each frame, shape (num_frames, patches, dim).
    """

    def __init__(self, frames: Tensor, features: Tensor) -> None:
        super().__init__(PAPER.architecture.perception.features, frames.shape[1])
        self.features_by_hash = dict(zip(map(_hash_frames, frames), features, strict=True))

    def forward(self, frames: Tensor) -> Tensor:
        """Map uint8 `frames` of shape (..., height, width, 3) to features of shape (..., patches, dim)."""
        features = [self.features_by_hash[_hash_frames(frame)] for frame in frames.flatten(0, -4)]
        return torch.stack(features).float().unflatten(0, frames.shape[:-3])


@dataclass(frozen=True)
class Study:
    """Creates each dataset on first use, and caches it in memory and under `directory`."""

    directory: Path = field(repr=False)
    data: DataSettings

    @functools.cache  # noqa: B019
    def load_episodes(self, world: str, split: Split) -> Episodes:
        """Return the episodes of a world. Those of Push's test split have masks."""
        directory = self.directory / world / split
        if split == "train":
            seeds = range(TUNING_SEED)
            env_factory = EnvFactory.from_name(world)
            policy = resolve_policy("mixed")
            num_episodes = record_steps(env_factory, policy, seeds, self.data.num_train_steps, directory, num_workers=1)
            return Episodes(directory, seeds[:num_episodes])
        seeds = self._get_test_seeds(self.data.num_test_episodes)
        worldmodel.collect(
            world, directory, len(seeds), steps=TEST_EPISODE_STEPS, masks=world == PUSH, seed=seeds.start, workers=1
        )
        return Episodes(directory, seeds)

    @functools.cache  # noqa: B019
    def load_trajectories(self, world: str, split: Split) -> Trajectories:
        """Return the episodes of a world, encoded by its shipped model."""
        model = load(world)
        episodes = self.load_episodes(world, split)
        cache_key = (model.fingerprint, self.data, split)
        columns = self.create_stage_cache().load_or_compute(
            "slots", cache_key, lambda: encode_trajectories(model, episodes).get_columns()
        )
        return Trajectories(**columns)

    def load_dino_episodes(self) -> tuple[Episodes, Episodes]:
        """Return the subsets of Push's train and test splits that the extractor experiments use."""
        train_seeds = range(self.data.num_dino_train_episodes)
        test_seeds = self._get_test_seeds(self.data.num_dino_test_episodes)
        train_episodes = Episodes(self.load_episodes(PUSH, "train").directory, train_seeds)
        test_episodes = Episodes(self.load_episodes(PUSH, "test").directory, test_seeds)
        return train_episodes, test_episodes

    @functools.cache  # noqa: B019
    def load_dino_features(self) -> CachedFeatures:
        """Return the paper preset's DINO features for every frame of the extractor experiments."""
        train_episodes, test_episodes = self.load_dino_episodes()
        clips = [torch.from_numpy(episode.frames) for episode in (*train_episodes, *test_episodes)]
        dino = PatchFeatures(PAPER.architecture.perception.features, clips[0].shape[1])
        features = [self._load_clip_features(dino, clip) for clip in tqdm(clips, desc="DINO features")]
        return CachedFeatures(torch.cat(clips), torch.cat(features))

    def create_stage_cache(self, seed: int = 0) -> StageCache:
        """Return a new StageCache, whose keys do not depend on the stages of other experiments."""
        return StageCache(self.directory / "cache", seed)

    def _load_clip_features(self, dino: PatchFeatures, clip: Tensor) -> Tensor:
        cache_key = (dino.settings, _hash_frames(clip))
        tensors = self.create_stage_cache().load_or_compute("dino", cache_key, lambda: {"features": dino(clip).half()})
        return tensors["features"]

    def _get_test_seeds(self, num_episodes: int) -> range:
        return range(self.data.test_seed, self.data.test_seed + num_episodes)


def _hash_frames(frames: Tensor) -> bytes:
    return hashlib.sha256(frames.numpy().tobytes()).digest()
