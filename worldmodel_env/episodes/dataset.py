"""A directory of episode files, as a sequence."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import overload

import numpy as np

from worldmodel_env.episodes.episode import Episode, Source
from worldmodel_env.episodes.hdf5 import get_numeric_dataset
from worldmodel_env.episodes.store import Header, get_episode_path, open_episode_file, read_episode, read_episode_header
from worldmodel_env.errors import UserError
from worldmodel_env.spaces import ActionSpec

_COLLECT_REMEDY = "Record episodes with: worldmodel collect ENV --out DIR"


class Episodes(Sequence[Episode]):
    """The episodes of a directory, ordered by file name. Each is read from disk on access.

    Files that are added after construction are not included.

    Args:
        directory: An output directory of `collect` or `import`.
        seeds: If given, only the episodes that were recorded with these seeds are included.

    Attributes:
        directory: The directory, with `~` expanded.
        paths: The path of each episode's file.
    """

    def __init__(self, directory: str | Path, seeds: Sequence[int] | None = None) -> None:
        self.directory = Path(directory).expanduser()
        if not self.directory.is_dir():
            raise FileNotFoundError(f"{directory} is not a directory. {_COLLECT_REMEDY}")
        # Hidden files are writes in progress.
        self.paths = sorted(self.directory.glob("[!.]*.h5"))
        if seeds is not None:
            selected_paths = {get_episode_path(self.directory, seed) for seed in seeds}
            self.paths = [path for path in self.paths if path in selected_paths]
        self._headers: list[Header] = []

    def __len__(self) -> int:
        return len(self.paths)

    @overload
    def __getitem__(self, index: int) -> Episode: ...
    @overload
    def __getitem__(self, index: slice) -> list[Episode]: ...
    def __getitem__(self, index: int | slice) -> Episode | list[Episode]:
        if isinstance(index, slice):
            return [read_episode(path) for path in self.paths[index]]
        return read_episode(self.paths[index])

    def read_header(self, index: int) -> Header:
        """Read the metadata of episode `index` without reading its arrays."""
        return read_episode_header(self.paths[index])

    def read_headers(self) -> list[Header]:
        """Return the metadata of all episodes. It is read on the first call, and cached."""
        if not self._headers:
            self._headers = [self.read_header(index) for index in range(len(self))]
        return self._headers

    def get_common_source(self) -> Source:
        """Return the episodes' source, with the union of their action bounds and their longest time limit.

        Raises:
            UserError: If there are no episodes, or if a model could not train on all of them.
        """
        headers = self.read_headers()
        if not headers:
            raise UserError(f"{self.directory} contains no episodes. {_COLLECT_REMEDY}")
        for path, header in zip(self.paths, headers, strict=True):
            if not header.is_compatible(headers[0]):
                raise UserError(
                    f"{path} and {self.paths[0]} differ in env, actions, frame size, proprio or in having rewards. "
                    "Move them to separate directories."
                )
        sources = [header.source for header in headers]
        action_specs = [source.actions for source in sources if source.actions]
        time_limits = [source.time_limit for source in sources if source.time_limit]
        return replace(
            sources[0],
            actions=ActionSpec.merge(action_specs) if action_specs else None,
            time_limit=max(time_limits, default=None),
        )

    def read_return(self, index: int) -> float:
        """Read the undiscounted return of episode `index`, which is 0 if it has no rewards."""
        with open_episode_file(self.paths[index]) as file:
            if "rewards" not in file:
                return 0.0
            return float(get_numeric_dataset(file, "rewards")[()].sum())

    def read_frames(self, index: int, frame_index: int | slice) -> np.ndarray:
        """Read frames of an episode without decompressing its other frames.

        Args:
            index: Index of the episode.
            frame_index: Index or slice of the frames.

        Returns:
            uint8 (height, width, 3) for an index, or (num_frames, height, width, 3) for a slice.
        """
        with open_episode_file(self.paths[index]) as file:
            return get_numeric_dataset(file, "frames")[frame_index]
