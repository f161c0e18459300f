"""Reads a directory of numbered image files."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from worldmodel_env.episodes.clips import split_into_clips
from worldmodel_env.episodes.episode import Episode
from worldmodel_env.episodes.formats.base import DataFormat, ReadOptions
from worldmodel_env.episodes.listing import list_visible_entries
from worldmodel_env.errors import UserError

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp")


class FrameDirectoryFormat(DataFormat):
    """A directory whose image files, in natural order, are an episode without actions."""

    name = "a directory of frames"

    def detect_source(self, path: Path) -> bool:
        """Return whether `path` is a directory that contains image files."""
        return path.is_dir() and bool(_list_image_paths(path))

    def read_episodes(self, path: Path, options: ReadOptions) -> Iterator[Episode]:
        """Decode the images in `path` as one sequence, and split it into clips."""
        image_paths = _list_image_paths(path)
        _check_single_sequence(image_paths)
        return split_into_clips(_decode_images(image_paths), options.frame_size)


def _list_image_paths(directory: Path) -> list[Path]:
    return [path for path in list_visible_entries(directory) if path.suffix.lower() in IMAGE_SUFFIXES]


def _check_single_sequence(paths: list[Path]) -> None:
    name_patterns = sorted({_remove_digits(path.stem.casefold()) for path in paths})
    if len(name_patterns) > 1:
        examples = ", ".join(map(repr, name_patterns[:4]))
        raise UserError(
            f"its image names differ in more than their numbers ({examples}), so their order is ambiguous. "
            "Keep a single numbered sequence in each directory."
        )


def _remove_digits(text: str) -> str:
    return "".join(character for character in text if not character.isdigit())


def _decode_images(paths: list[Path]) -> Iterator[np.ndarray]:
    expected_shape = None
    for path in paths:
        image = _decode_image(path)
        expected_shape = expected_shape or image.shape
        if image.shape != expected_shape:
            raise UserError(
                f"{path.name} differs in size from the preceding images: {image.shape[:2]}, expected "
                f"{expected_shape[:2]}. Move it to another directory."
            )
        yield image


def _decode_image(path: Path) -> np.ndarray:
    """Return RGB uint8 (height, width, 3), after applying the EXIF orientation."""
    contents = np.fromfile(path, np.uint8)
    bgr_image = cv2.imdecode(contents, cv2.IMREAD_COLOR) if contents.size > 0 else None
    if bgr_image is None:
        raise UserError(f"{path.name} is corrupt. Replace or remove it.")
    return bgr_image[..., ::-1]
