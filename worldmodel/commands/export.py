"""The export command."""

from typing import Any

from tyro.conf import Positional

from worldmodel.arguments import PathLike


def export(episodes: Positional[PathLike], out: PathLike | None = None) -> dict[str, Any]:
    """Write episodes as a lossless Minari dataset.

    Args:
        episodes: An output directory of collect or import.
        out: A new directory. By default EPISODES-v0. Under Minari's root directory, the relative path is the
            dataset id, and -v0 is appended if it has no version.

    Returns:
        A dict with the numbers of `episodes` and `frames`, the `dataset_id`, and the absolute directory `out`.
    """
    from worldmodel.pipelines.export import export_episodes

    return export_episodes(episodes, out)
