"""Readers of external data formats. Each module implements `DataFormat`, and is registered here."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from worldmodel_env.episodes.episode import Episode
from worldmodel_env.episodes.formats.base import DataFormat, ReadOptions
from worldmodel_env.episodes.formats.frame_directory import FrameDirectoryFormat
from worldmodel_env.episodes.formats.gif import GifFormat
from worldmodel_env.episodes.formats.minari import MinariFormat
from worldmodel_env.episodes.formats.npz import NpzFormat
from worldmodel_env.episodes.formats.robomimic import RobomimicFormat
from worldmodel_env.episodes.formats.video import VideoFormat
from worldmodel_env.episodes.listing import list_visible_entries
from worldmodel_env.errors import UserError

__all__ = ["DATA_FORMATS", "DataFormat", "DataSource", "ReadOptions", "find_sources"]

DATA_FORMATS: list[DataFormat] = [
    MinariFormat(),
    FrameDirectoryFormat(),
    NpzFormat(),
    RobomimicFormat(),
    VideoFormat(),
    GifFormat(),
]
"""The registry. A path is read by the first format that detects it."""


@dataclass(frozen=True)
class DataSource:
    """A file or directory, and the format that detected it."""

    path: Path
    data_format: DataFormat

    def read_episodes(self, options: ReadOptions) -> Iterator[Episode]:
        """Yield the episodes of this source.

        Raises:
            UserError: If reading fails. The message names the path and the format.
        """
        try:
            yield from self.data_format.read_episodes(self.path, options)
        except ImportError:
            raise
        except Exception as error:  # Libraries report a corrupt file with many exception types.
            if type(error) in (ValueError, UserError):
                reason = str(error)
            else:
                reason = f"{error!r:.300}. Check that it is complete and has that format."
            raise UserError(f"{self.path} cannot be imported as {self.data_format.name}: {reason}") from error


def find_sources(path: Path) -> list[DataSource]:
    """Return every readable source at or under `path`, in natural order."""
    sources = []
    for data_format in DATA_FORMATS:
        if data_format.detect_source(path):
            sources.append(DataSource(path, data_format))
            if data_format.is_exclusive:
                return sources
            break
    if path.is_dir():
        for entry in list_visible_entries(path):
            sources += find_sources(entry)
    return sources
