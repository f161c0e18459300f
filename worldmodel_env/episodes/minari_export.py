"""Writes episodes as a Minari dataset."""

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from worldmodel_env.episodes.episode import Episode, Source
from worldmodel_env.episodes.formats.minari import INSTALL_COMMAND, SOURCE_ADAPTER, SOURCE_METADATA_KEY
from worldmodel_env.errors import UserError, require_dependency
from worldmodel_env.redaction import redact_paths

with require_dependency("Exporting to Minari", INSTALL_COMMAND):
    import minari
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_dataset import DATASET_ID_RE
    from minari.dataset.minari_storage import MinariStorage
    from minari.namespace import create_namespace, list_local_namespaces


def locate_dataset(directory: Path) -> tuple[Path, str]:
    """Return the absolute directory to which a dataset is written, and its id.

    Under Minari's root, the id must equal the relative path and end in a version, so a missing -v0
    is appended to both.

    Args:
        directory: The output directory that the user requested.

    Raises:
        UserError: If `directory` is under Minari's root, and its relative path is not a valid id.
    """
    # minari.storage.get_dataset_path would create the root in the user's home directory.
    default_root = os.path.expanduser("~/.minari/datasets")  # noqa: PTH111
    root = Path(os.environ.get("MINARI_DATASETS_PATH", default_root))
    relative_path = _find_relative_path(directory, root)
    if relative_path is None:
        output_directory = directory.resolve()
        return output_directory, _append_version(re.sub(r"[^-\w]", "_", output_directory.name))
    dataset_id = _append_version(relative_path.as_posix())
    # Minari treats any directory that contains "data" as a dataset.
    if not DATASET_ID_RE.fullmatch(dataset_id) or "data" in relative_path.parent.parts:
        raise UserError(
            f"{directory} is under Minari's root, but {dataset_id!r} is not a valid dataset id. Pass --out "
            f"{root}/[NAMESPACE/]NAME-v0 with only letters, digits, - and _, and a namespace that has "
            "at least 2 characters and is not 'data'."
        )
    return (root / dataset_id).resolve(), dataset_id


def write_dataset(episodes: Iterable[Episode], source: Source, data_directory: Path, dataset_id: str) -> None:
    """Write `episodes` losslessly, without Minari's default JPEG compression.

    Args:
        episodes: Mutually compatible episodes.
        source: Their common source.
        data_directory: The dataset's `data` directory.
        dataset_id: The id that `locate_dataset` returned.

    Raises:
        UserError: If an episode lacks actions or rewards, which Minari requires.
    """
    storage = None
    for index, episode in enumerate(episodes):
        if source.actions is None or episode.rewards is None:
            raise UserError(f"Minari needs actions and rewards, but episode {index} lacks them. Remove that episode.")
        if storage is None:
            # Minari fails to compute the size of a dataset that has a relative path.
            storage = MinariStorage.new(
                data_directory.absolute(),
                _create_observation_space(episode),
                source.actions.to_space(),
                jpeg_encoding=False,
            )
            storage.update_metadata(_create_metadata(source, dataset_id))
        storage.update_episodes([_create_episode_buffer(episode, index)])
        if episode.policy is not None:
            storage.update_episode_metadata([{"policy": episode.policy}], [index])


def register_namespace(dataset_id: str) -> None:
    """Add the namespace of `dataset_id`, if any, to those that Minari lists."""
    namespace = dataset_id.rpartition("/")[0]
    if namespace and namespace not in list_local_namespaces():
        create_namespace(namespace)


def _find_relative_path(path: Path, root: Path) -> Path | None:
    # Either may contain symlinks, so they are compared before and after resolving those.
    for normalize in (os.path.abspath, os.path.realpath):
        normalized_path = Path(normalize(path))
        if normalized_path.is_relative_to(normalize(root)):
            return normalized_path.relative_to(normalize(root))
    return None


def _append_version(name: str) -> str:
    has_version = re.search(r"[^/]-v(0|[1-9]\d*)$", name) is not None
    return name if has_version else f"{name}-v0"


def _create_observation_space(episode: Episode) -> spaces.Dict:
    subspaces: dict[str, spaces.Space[Any]] = {"pixels": spaces.Box(0, 255, episode.frames.shape[1:], np.uint8)}
    if episode.proprio is not None:
        subspaces["proprio"] = spaces.Box(-np.inf, np.inf, episode.proprio.shape[1:], np.float32)
    return spaces.Dict(subspaces)


def _create_metadata(source: Source, dataset_id: str) -> dict[str, str]:
    redacted_source = replace(source, env_kwargs=redact_paths(source.env_kwargs))
    return {
        "dataset_id": dataset_id,
        "minari_version": minari.__version__,
        SOURCE_METADATA_KEY: SOURCE_ADAPTER.dump_json(redacted_source).decode(),
    }


def _create_episode_buffer(episode: Episode, index: int) -> EpisodeBuffer:
    observations = {"pixels": episode.frames}
    if episode.proprio is not None:
        observations["proprio"] = episode.proprio
    # Infos have an entry for the reset too.
    success = None if episode.success is None else np.append(False, episode.success)
    infos = {"is_success": success, "masks": episode.masks, "pictured": episode.pictured}
    false_flags = np.zeros(episode.steps, bool)
    # Minari annotates these as lists, but stores arrays too.
    step_arrays: dict[str, Any] = {
        "actions": episode.actions,
        "rewards": episode.rewards,
        "terminations": false_flags if episode.terminated is None else episode.terminated,
        "truncations": false_flags if episode.truncated is None else episode.truncated,
    }
    return EpisodeBuffer(
        id=index,
        seed=episode.seed,
        observations=observations,
        infos={key: values for key, values in infos.items() if values is not None},
        **step_arrays,
    )
