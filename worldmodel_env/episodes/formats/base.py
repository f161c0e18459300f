"""The interface that every data format implements."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from worldmodel_env.episodes.episode import Episode
from worldmodel_env.observations import resize_image


@dataclass(frozen=True)
class ReadOptions:
    """Selects the observations to read, and the size of the frames."""

    frame_size: int
    """Height and width of the episodes' frames, in pixels."""
    camera: str | None = None
    """Key of the images, or None for the format's default."""
    proprio: tuple[str, ...] | None = None
    """Keys of the proprioception, or None for the format's default."""

    def resize_frames(self, images: Iterable[Any]) -> np.ndarray:
        """Convert gray, RGB or RGBA uint8 images to uint8 (num_images, frame_size, frame_size, 3)."""
        return np.stack([resize_image(np.asarray(image), self.frame_size) for image in images])


class DataFormat(Protocol):
    """Detects and reads the files or directories of a data format.

    To add a format, subclass this in a new module, and add an instance to `DATA_FORMATS`. All format
    modules are imported for detection, so import an optional library only in `read_episodes`,
    under `require_dependency`.
    """

    name: str
    """Completes the error message "PATH cannot be imported as ..."."""
    suffixes: tuple[str, ...] = ()
    """Lowercase suffixes of the format's files. Empty for a format that consists of a directory."""
    is_exclusive: bool = False
    """Whether a detected directory belongs entirely to this format, so that the search ends there."""

    def detect_source(self, path: Path) -> bool:
        """Return whether the file or directory at `path` has this format. By default, test its suffix."""
        return path.suffix.lower() in self.suffixes and not path.is_dir()

    @abstractmethod
    def read_episodes(self, path: Path, options: ReadOptions) -> Iterator[Episode]:
        """Yield the episodes of a source.

        Args:
            path: A path that `detect_source` accepted.
            options: The observations to read, and the size of the frames.

        Raises:
            UserError: If the contents are invalid or ambiguous. The caller prepends `path` and `name`
                to the message, which therefore starts in lowercase.
        """
