"""Reads Minari datasets, which also store T + 1 observations for T steps."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import h5py
import numpy as np
from pydantic import TypeAdapter

from worldmodel_env.episodes.episode import Episode, Source
from worldmodel_env.episodes.formats.base import DataFormat, ReadOptions
from worldmodel_env.episodes.hdf5 import open_hdf5
from worldmodel_env.errors import UserError, require_dependency
from worldmodel_env.observations import ObservationSelector, index_observations
from worldmodel_env.spaces import ActionSpec
from worldmodel_env.worlds import EVALUATION_SEED

if TYPE_CHECKING:
    from minari.dataset.minari_storage import MinariStorage

INSTALL_COMMAND = "pip install minari pillow"
HDF5_FILE_NAME = "main_data.hdf5"
SOURCE_METADATA_KEY = "worldmodel_source"
"""The metadata key under which `export` stores the episodes' `Source` as JSON."""
SOURCE_ADAPTER = TypeAdapter(Source)


class MinariFormat(DataFormat):
    """The `data` directory of a Minari dataset."""

    name = "Minari"
    is_exclusive = True

    def detect_source(self, path: Path) -> bool:
        """Return whether `path` is the data directory of a Minari dataset."""
        has_metadata = (path / "metadata.json").is_file()
        return has_metadata and (path.name == "data" or (path / HDF5_FILE_NAME).is_file())

    def read_episodes(self, path: Path, options: ReadOptions) -> Iterator[Episode]:
        """Yield the episodes in the data directory `path`, whose metadata must declare both spaces."""
        with require_dependency("Reading Minari datasets", INSTALL_COMMAND):
            from minari.dataset.minari_storage import MinariStorage

        metadata = MinariStorage.read_raw_metadata(path)
        if "observation_space" not in metadata or "action_space" not in metadata:
            # Minari would construct the env that the file names, which can run arbitrary code.
            raise UserError("its metadata.json declares no spaces. Save it again with a current Minari.")
        storage = MinariStorage.read(path)
        if metadata["data_format"] != "hdf5":
            yield from _read_storage(storage, metadata, options)
            return
        with _prepare_hdf5_storage(storage, path / HDF5_FILE_NAME):
            yield from _read_storage(storage, metadata, options)


@contextmanager
def _prepare_hdf5_storage(storage: MinariStorage, hdf5_path: Path) -> Iterator[None]:
    # This rejects references to other files, which Minari would follow.
    with open_hdf5(hdf5_path):
        pass
    with hdf5_path.open("rb") as stream:
        try:
            h5py.File(hdf5_path, "r").close()
        except OSError:
            # Minari has no `locking` argument, and its default conflicts with an open handle.
            # A stream takes no lock.
            storage._file_path = stream
        yield


def _read_storage(storage: MinariStorage, metadata: dict[str, Any], options: ReadOptions) -> Iterator[Episode]:
    selector = ObservationSelector(storage.observation_space, options.camera, options.proprio)
    action_spec = ActionSpec.from_space(storage.action_space)
    if selector.camera is None:
        raise UserError(f"its observation space {storage.observation_space} has no image. Record it with pixels.")
    exported_source = metadata.get(SOURCE_METADATA_KEY)
    if exported_source:
        source = SOURCE_ADAPTER.validate_json(exported_source)
    else:
        source = _infer_source(metadata, action_spec, options)

    indices = range(storage.total_episodes)
    records = zip(storage.get_episodes(indices), storage.get_episode_metadata(indices), strict=True)
    for record, episode_metadata in records:
        fields = _convert_record(record, selector, action_spec, options)
        seed = episode_metadata.get("seed")
        if exported_source:
            episode = Episode(**fields, seed=seed, policy=episode_metadata.get("policy"), source=source)
            yield _restore_exported_infos(episode, record.get("infos") or {})
        else:
            # Minari samples very large seeds, which must not be mistaken for evaluation seeds.
            is_training_seed = seed is not None and seed < EVALUATION_SEED
            yield Episode(**fields, seed=seed if is_training_seed else None, source=source)


def _infer_source(metadata: dict[str, Any], action_spec: ActionSpec, options: ReadOptions) -> Source:
    env_spec = json.loads(metadata.get("env_spec") or "{}")
    time_limit = env_spec.get("max_episode_steps")
    return Source(
        env_spec.get("id"),
        actions=action_spec,
        camera=options.camera,
        proprio=options.proprio,
        time_limit=time_limit if isinstance(time_limit, int) and time_limit > 0 else None,
    )


def _convert_record(
    record: dict[str, Any], selector: ObservationSelector, action_spec: ActionSpec, options: ReadOptions
) -> dict[str, Any]:
    """Return the arrays of a Minari episode by `Episode` field name."""
    num_steps = len(record["rewards"])
    observations = [index_observations(record["observations"], index) for index in range(num_steps + 1)]
    selector.reset()
    arrays = {
        "frames": options.resize_frames(selector.extract_frame(observation) for observation in observations),
        "actions": action_spec.validate(record["actions"], (num_steps,)),
        "rewards": np.asarray(record["rewards"], np.float32),
        "terminated": np.asarray(record["terminations"], bool),
        "truncated": np.asarray(record["truncations"], bool),
    }
    if selector.proprio:
        arrays["proprio"] = np.stack([selector.extract_proprio(observation) for observation in observations])
    infos = record.get("infos") or {}
    if infos.get("is_success") is not None:
        # Infos may have an entry for the reset too.
        arrays["success"] = np.asarray(infos["is_success"], bool)[-num_steps:]
    return arrays


def _restore_exported_infos(episode: Episode, infos: dict[str, Any]) -> Episode:
    masks = infos.get("masks")
    if masks is not None and masks.shape != episode.frames.shape[:3]:
        masks = None  # The frames were resized.
    return replace(episode, pictured=infos.get("pictured"), masks=masks)
