"""The clips, slots and flows that the SlotPi experiments share."""

import functools
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import torch
from joblib import Parallel, delayed
from torch import Tensor
from tqdm.auto import tqdm

import worldmodel
from benchmarks.slotpi.collisions import CollisionSimulator
from benchmarks.slotpi.navier_stokes import simulate_kolmogorov_flow
from worldmodel_env import Episodes, WorldModel, load
from worldmodel_env.episodes.store import get_episode_path, write_episode
from worldmodel_env.model import Trajectories
from worldmodel_env.training.encoding import encode_trajectories
from worldmodel_env.training.stage_cache import StageCache
from worldmodel_env.worlds import EVALUATION_SEED

CLIPS_PER_CHUNK = 100

type Split = Literal["train", "test"]


@dataclass(frozen=True)
class DataSettings:
    """Dataset sizes and seeds."""

    num_train_clips: int = 1500
    """Number of collision clips for training."""
    num_test_clips: int = 300
    """Number of collision clips for testing."""
    num_train_flows: int = 30
    """Number of Kolmogorov flows for training."""
    num_test_flows: int = 10
    """Number of Kolmogorov flows for testing."""
    preset: str = "default"
    """Training preset of the model that encodes the clips."""
    test_seed: int = EVALUATION_SEED
    """Seed of the first test clip and the first test flow. Pass 900000 to tune hyperparameters."""


@dataclass(frozen=True)
class Study:
    """Creates each dataset on first use, and caches it in memory and under `directory`."""

    directory: Path = field(repr=False)
    data: DataSettings

    @functools.cache  # noqa: B019
    def load_contacts(self, split: Split) -> Tensor:
        """Return the contact labels, shape (clips, steps, pairs). Simulating them also writes the episode files."""
        simulator = CollisionSimulator()

        def record_clips(seeds: range) -> dict[str, Tensor]:
            contacts = []
            for seed in seeds:
                clip = simulator.simulate_clip(seed)
                write_episode(clip.episode, get_episode_path(self._get_clip_directory(split), seed))
                contacts.append(torch.from_numpy(clip.contacts))
            return {"contacts": torch.stack(contacts)}

        clip_seeds = self._get_clip_seeds(split)
        chunks = []
        for start_index in tqdm(range(0, len(clip_seeds), CLIPS_PER_CHUNK), "clips"):
            chunk_seeds = clip_seeds[start_index : start_index + CLIPS_PER_CHUNK]
            record_chunk = functools.partial(record_clips, chunk_seeds)
            # The key includes the directory's name, since a cache hit writes no episode files.
            cache_key = (self._get_clip_directory(split).name, chunk_seeds)
            tensors = self.create_stage_cache().load_or_compute("contacts", cache_key, record_chunk)
            chunks.append(tensors["contacts"])
        return torch.cat(chunks)

    def load_episodes(self, split: Split) -> Episodes:
        """Return the collision clips, with masks."""
        self.load_contacts(split)
        return Episodes(self._get_clip_directory(split), self._get_clip_seeds(split))

    @functools.cache  # noqa: B019
    def load_model(self) -> WorldModel:
        """Return the result of `worldmodel train` on the training clips."""
        directory = self.directory / f"model-{self.data.preset}-{self.data.num_train_clips}"
        if not directory.exists():
            worldmodel.train(self.load_episodes("train").directory, directory, self.data.preset)
        return load(directory)

    @functools.cache  # noqa: B019
    def load_trajectories(self, split: Split) -> Trajectories:
        """Return the collision clips, encoded by the study's model."""
        model = self.load_model()
        episodes = self.load_episodes(split)
        cache_key = (model.fingerprint, episodes.paths[0].name, len(episodes))
        columns = self.create_stage_cache().load_or_compute(
            "slots", cache_key, lambda: encode_trajectories(model, episodes).get_columns()
        )
        return Trajectories(**columns)

    @functools.cache  # noqa: B019
    def load_flows(self, split: Split) -> Tensor:
        """Return the velocity fields, shape (flows, time, 2, height, width)."""
        seeds = self._get_seeds(split, self.data.num_train_flows, self.data.num_test_flows)
        flows = Parallel(-1)(delayed(self._load_flow)(seed) for seed in tqdm(seeds, "flows"))
        return torch.stack(flows)

    def create_stage_cache(self, seed: int = 0) -> StageCache:
        """Return a new StageCache, whose keys do not depend on the stages of other experiments."""
        return StageCache(self.directory / "cache", seed)

    def _load_flow(self, seed: int) -> Tensor:
        stage_cache = self.create_stage_cache()
        tensors = stage_cache.load_or_compute("flow", seed, lambda: {"velocity": simulate_kolmogorov_flow(seed)})
        return tensors["velocity"]

    def _get_seeds(self, split: Split, num_train_seeds: int, num_test_seeds: int) -> range:
        if split == "train":
            return range(num_train_seeds)
        return range(self.data.test_seed, self.data.test_seed + num_test_seeds)

    def _get_clip_seeds(self, split: Split) -> range:
        return self._get_seeds(split, self.data.num_train_clips, self.data.num_test_clips)

    def _get_clip_directory(self, split: Split) -> Path:
        # `worldmodel train` reads a whole directory, so each training set size has its own.
        name = f"train-{self.data.num_train_clips}" if split == "train" else "test"
        return self.directory / name
