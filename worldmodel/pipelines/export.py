"""Converts a directory of episodes to a Minari dataset."""

from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from worldmodel_env.episodes import Episodes
from worldmodel_env.episodes.minari_export import locate_dataset, register_namespace, write_dataset
from worldmodel_env.files import check_path_available, create_atomically


def export_episodes(episode_directory: str | Path, out: str | Path | None) -> dict[str, Any]:
    """Run `worldmodel.export`, which documents the arguments and the result."""
    episodes = Episodes(episode_directory)
    if out is None:
        out = f"{episodes.directory.resolve()}-v0"
    output_directory, dataset_id = locate_dataset(Path(out).expanduser())
    # An empty directory is filled rather than replaced, since it may be the working directory.
    is_empty = output_directory.is_dir() and not any(output_directory.iterdir())
    target_path = output_directory / "data" if is_empty else output_directory
    check_path_available(target_path)
    source = episodes.get_common_source()

    with create_atomically(target_path) as temporary_path:
        temporary_path.mkdir()
        data_directory = temporary_path if is_empty else temporary_path / "data"
        write_dataset(tqdm(episodes, desc="exporting", unit="episode"), source, data_directory, dataset_id)
    register_namespace(dataset_id)

    num_frames = sum(header.steps + 1 for header in episodes.read_headers())
    return {"episodes": len(episodes), "frames": num_frames, "dataset_id": dataset_id, "out": str(output_directory)}
