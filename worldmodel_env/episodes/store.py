"""Reads and writes episode files: immutable, checksummed HDF5 with a JSON header."""

import hashlib
import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import h5py
import numpy as np
from pydantic import TypeAdapter

from worldmodel_env.episodes.episode import ARRAY_NAMES, MAX_EPISODE_STEPS, MAX_FRAME_SIZE, Episode, Source
from worldmodel_env.episodes.hdf5 import MAX_ARRAY_BYTES, MAX_ARRAY_GIB, get_numeric_dataset, open_hdf5
from worldmodel_env.errors import UserError
from worldmodel_env.files import write_atomic

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Header:
    """The metadata of an episode file, which is available without reading its arrays."""

    format: int
    """Version of the file format."""
    steps: int
    """Number of transitions."""
    frame_shape: tuple[int, int, int]
    """(height, width, 3)."""
    seed: int | None
    """The seed that was passed to `reset`."""
    policy: str | None
    """Name of the policy that selected the actions."""
    source: Source
    """The env in which the episode was recorded."""
    digest: str
    """The result of `compute_digest`, which is part of every cache key."""
    proprio_size: int = 0
    """Length of the proprioception vector. It is derived from the arrays, and is not stored."""
    has_rewards: bool = False
    """Whether the episode has rewards. It is derived from the arrays, and is not stored."""
    fingerprints: dict[str, dict[str, str]] = field(default_factory=dict, compare=False, repr=False)
    """Hashes of the code and parameters of the "env" and the "policy" that recorded the episode."""

    def is_compatible(self, other: Header) -> bool:
        """Return whether a model can train on both episodes. Their action bounds may differ."""
        return self._get_schema() == other._get_schema()

    def _get_schema(self) -> tuple[object, ...]:
        actions = self.source.actions
        action_schema = None if actions is None else (actions.kind, actions.shape)
        source = replace(self.source, actions=None)
        return source, action_schema, self.frame_shape, self.proprio_size, self.has_rewards


_HEADER_ADAPTER = TypeAdapter(Header)


def get_episode_path(directory: Path, seed: int) -> Path:
    """Return the path in `directory` of the episode that is recorded with `seed`."""
    return directory / f"{seed:09d}.h5"


def compute_digest(episode: Episode) -> str:
    """Return the SHA-256 of the arrays that a model may train on, which are all but `masks`."""
    digest = hashlib.sha256()
    for name, array in episode.get_arrays().items():
        if name != "masks":
            digest.update(name.encode() + array.tobytes())
    return digest.hexdigest()


def create_header(episode: Episode, fingerprints: dict[str, dict[str, str]] | None = None) -> Header:
    """Describe `episode`, with the `fingerprints` of the env and the policy that recorded it."""
    height, width = episode.frames.shape[1:3]
    return Header(
        format=FORMAT_VERSION,
        steps=episode.steps,
        frame_shape=(height, width, 3),
        seed=episode.seed,
        policy=episode.policy,
        source=episode.source,
        digest=compute_digest(episode),
        proprio_size=0 if episode.proprio is None else episode.proprio.shape[1],
        has_rewards=episode.rewards is not None,
        fingerprints=fingerprints or {},
    )


def serialize_episode(episode: Episode, header: Header) -> bytes:
    """Return the contents of the file that stores `episode` with `header`.

    Raises:
        UserError: If the episode exceeds a size limit of the format.
    """
    _check_size_limits(episode)
    header_json = _HEADER_ADAPTER.dump_json(header, exclude={"proprio_size", "has_rewards"})
    buffer = io.BytesIO()
    with h5py.File(buffer, "w", libver=("v110", "v110")) as file:
        # Unlike a variable-length string, a fixed-length string is covered by a checksum.
        file.attrs["header"] = np.bytes_(header_json)
        for name, array in episode.get_arrays().items():
            # With a chunk per image, a frame is read without decompressing the others.
            chunks = (1, *array.shape[1:]) if name in ("frames", "masks") else True
            file.create_dataset(name, data=array, chunks=chunks, compression="gzip", fletcher32=True)
    return buffer.getvalue()


def write_episode(episode: Episode, path: Path) -> None:
    """Write `episode` to `path` atomically."""
    write_atomic(path, serialize_episode(episode, create_header(episode)))


def read_episode(path: Path) -> Episode:
    """Read all arrays of the episode file at `path`."""
    with open_episode_file(path) as file:
        header = _parse_header(file)
        arrays = {name: get_numeric_dataset(file, name)[()] for name in ARRAY_NAMES if name in file}
        return Episode(**arrays, seed=header.seed, policy=header.policy, source=header.source)


def read_episode_header(path: Path) -> Header:
    """Read only the header of the episode file at `path`."""
    with open_episode_file(path) as file:
        return _parse_header(file)


@contextmanager
def open_episode_file(path: Path) -> Iterator[h5py.File]:
    """Open `path` for reading, and convert read errors in the body to a UserError that names it."""
    try:
        with open_hdf5(path) as file:
            yield file
    except (OSError, LookupError, ValueError, TypeError, RuntimeError) as error:
        raise UserError(
            f"{path} cannot be read as an episode ({error}). Move it out of the directory; collect records it again."
        ) from error


def _check_size_limits(episode: Episode) -> None:
    for name, array in episode.get_arrays().items():
        if array.nbytes > MAX_ARRAY_BYTES:
            raise UserError(f"The episode's {name} exceed {MAX_ARRAY_GIB} GiB. Record fewer steps.")
    if episode.steps > MAX_EPISODE_STEPS or max(episode.frames.shape[1:3]) > MAX_FRAME_SIZE:
        raise UserError(
            f"frames has shape {episode.frames.shape}. "
            f"Record at most {MAX_EPISODE_STEPS} steps, with at most {MAX_FRAME_SIZE} pixels per side."
        )


def _parse_header(file: h5py.File) -> Header:
    header_json = bytes(file.attrs["header"])
    version = json.loads(header_json)["format"]
    if version != FORMAT_VERSION:
        raise UserError(f"it has format {version} and this version reads {FORMAT_VERSION}: upgrade worldmodel-env")
    header = _HEADER_ADAPTER.validate_json(header_json)
    frames_shape = get_numeric_dataset(file, "frames").shape
    if header.steps > MAX_EPISODE_STEPS or max(header.frame_shape) > MAX_FRAME_SIZE:
        raise UserError(f"it is over the limits of {MAX_EPISODE_STEPS} steps and {MAX_FRAME_SIZE} pixels per side")
    expected_shape = (header.steps + 1, *header.frame_shape)
    if frames_shape != expected_shape:
        raise UserError(f"its frames have shape {frames_shape}, but its header declares {expected_shape}")
    proprio_size = get_numeric_dataset(file, "proprio").shape[1] if "proprio" in file else 0
    return replace(header, proprio_size=proprio_size, has_rewards="rewards" in file)
