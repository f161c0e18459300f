"""Converts data in external formats to a directory of episodes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from worldmodel_env.episodes import Episode, Episodes
from worldmodel_env.episodes.formats import DATA_FORMATS, DataSource, ReadOptions, find_sources
from worldmodel_env.episodes.store import Header, create_header, serialize_episode
from worldmodel_env.errors import UserError
from worldmodel_env.files import check_writable, write_atomic
from worldmodel_env.observations import FRAME_SIZE


def import_episodes(
    paths: str | Path | Sequence[str | Path],
    out: str | Path,
    camera: str | None,
    proprio: Sequence[str] | None,
) -> dict[str, Any]:
    """Run `worldmodel.import_`, which documents the arguments and the result."""
    output_directory = Path(out).expanduser()
    check_writable(Path(out) / "episode")
    input_paths = [paths] if isinstance(paths, str | Path) else paths
    sources = _find_unique_sources(input_paths, output_directory)
    writer = _ResumableWriter(output_directory)
    options = ReadOptions(FRAME_SIZE, camera, None if proprio is None else tuple(proprio))

    num_episodes = 0
    num_frames = 0
    for path, episode in tqdm(_read_sources(sources, options), desc="importing", unit="episode"):
        header = create_header(episode)
        if num_episodes == 0:
            writer.check_compatible(header, path)
        writer.write_if_missing(episode, header)
        num_episodes += 1
        num_frames += len(episode.frames)
    return {"episodes": num_episodes, "frames": num_frames, "newly_imported": writer.num_written, "out": str(out)}


class _ResumableWriter:
    """Writes the episodes that an earlier import has not already written to `directory`."""

    def __init__(self, directory: Path) -> None:
        self.num_written = 0
        self._directory = directory
        self._existing_headers = Episodes(directory).read_headers() if directory.exists() else []
        self._next_file_index = len(self._existing_headers)
        self._unmatched_headers: dict[str, list[Header]] = defaultdict(list)
        for header in self._existing_headers:
            self._unmatched_headers[header.digest].append(header)

    def check_compatible(self, header: Header, input_path: Path) -> None:
        """Raise UserError if the directory has episodes, and none is compatible with `header`."""
        if self._existing_headers and not any(map(header.is_compatible, self._existing_headers)):
            raise UserError(
                f"{input_path} differs from the episodes in {self._directory} in env, camera, proprio, actions "
                "or in having rewards. Pass a new directory as --out."
            )

    def write_if_missing(self, episode: Episode, header: Header) -> None:
        """Write `episode` with its `header`, unless it matches an existing file."""
        candidates = self._unmatched_headers[header.digest]
        for candidate in candidates:
            # The digest covers only the arrays.
            if candidate.seed == header.seed and candidate.is_compatible(header):
                # A file matches only once, because the input may contain duplicates.
                candidates.remove(candidate)
                return
        write_atomic(self._allocate_path(header.digest), serialize_episode(episode, header))
        self.num_written += 1

    def _allocate_path(self, digest: str) -> Path:
        while True:
            path = self._directory / f"imported-{self._next_file_index:07d}-{digest[:8]}.h5"
            self._next_file_index += 1
            if not path.exists():
                return path


def _find_unique_sources(input_paths: Sequence[str | Path], output_directory: Path) -> list[DataSource]:
    # The output directory may be inside an input directory.
    output_paths = set(output_directory.resolve().glob("imported-*.h5"))
    # Overlapping arguments, such as a directory and a file in it, name the same source twice.
    sources_by_path: dict[Path, DataSource] = {}
    for input_path in input_paths:
        path = Path(input_path).expanduser()
        if not path.exists():
            raise FileNotFoundError(f"{path} does not exist. Check the path.")
        sources = [source for source in find_sources(path) if source.path.resolve() not in output_paths]
        if not sources:
            raise UserError(f"{path} contains nothing to import. The supported formats are: {_describe_formats()}.")
        sources_by_path |= {source.path.resolve(): source for source in sources}
    if not sources_by_path:
        raise UserError("paths is empty, so there is nothing to import. Pass at least 1 path.")
    return list(sources_by_path.values())


def _describe_formats() -> str:
    descriptions = []
    for data_format in DATA_FORMATS:
        suffixes = ", ".join(data_format.suffixes)
        descriptions.append(f"{data_format.name} ({suffixes})" if suffixes else data_format.name)
    return "; ".join(descriptions)


def _read_sources(sources: list[DataSource], options: ReadOptions) -> Iterator[tuple[Path, Episode]]:
    for source in sources:
        for episode in source.read_episodes(options):
            yield source.path, episode
