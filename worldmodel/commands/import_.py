"""The import command."""

from typing import Any

from tyro.conf import Positional

from worldmodel.arguments import PathLike, Paths


def import_(
    paths: Positional[Paths],
    out: PathLike,
    camera: str | None = None,
    proprio: tuple[str, ...] | None = None,
) -> dict[str, Any]:
    """Convert data in other formats to episodes. A second run adds only the missing episodes.

    Args:
        paths: Minari datasets, robomimic HDF5 files, npz files, videos, GIFs, directories of frames, or directories
            that contain any of these.
        out: The output directory for the episodes.
        camera: The key of the images, if the data has several cameras.
        proprio: The keys of the proprioception. By default "proprio", if that key exists.

    Returns:
        A dict with the numbers of `episodes` and `frames` in the input, the number of episodes that were
        `newly_imported`, and `out`.
    """
    from worldmodel.pipelines.import_ import import_episodes

    return import_episodes(paths, out, camera, proprio)
