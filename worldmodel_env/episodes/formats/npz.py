"""Reads NumPy archives."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.npyio import NpzFile

from worldmodel_env.episodes.episode import STEP_ARRAY_NAMES, Episode, Source
from worldmodel_env.episodes.formats.base import DataFormat, ReadOptions
from worldmodel_env.episodes.hdf5 import MAX_ARRAY_BYTES, MAX_ARRAY_GIB
from worldmodel_env.errors import UserError
from worldmodel_env.observations import CHANNEL_COUNTS
from worldmodel_env.spaces import ActionSpec

ACCEPTED_KEYS = {
    "frames": ("frames", "pixels", "images", "image", "observations", "observation", "obs"),
    "proprio": ("proprio",),
    "actions": ("actions", "action"),
    "rewards": ("rewards", "reward"),
    "terminated": ("terminated", "terminations", "terminals"),
    "truncated": ("truncated", "truncations", "timeouts"),
    "success": ("success", "is_success"),
}
"""The archive keys that can supply each field of `Episode`."""
SCALAR_DTYPES = {"rewards": np.float32, "terminated": bool, "truncated": bool, "success": bool}
"""The dtype of each array that has a scalar per step."""
BATCHED_FRAMES_NDIM = 5
"""Dimensions of frames that have a leading episode axis."""


class NpzFormat(DataFormat):
    """An archive that contains an episode, or a batch of episodes of equal length.

    The format has no convention for episodes, so an ambiguous layout is rejected.
    """

    name = "npz"
    suffixes = (".npz",)

    def read_episodes(self, path: Path, options: ReadOptions) -> Iterator[Episode]:
        """Yield the episode in the archive at `path`, or one per index if its arrays have a leading episode axis."""
        with path.open("rb") as stream, np.load(stream, allow_pickle=False) as archive:
            _check_array_sizes(archive)
            arrays = _read_arrays(archive, options)
        if arrays["frames"].ndim != BATCHED_FRAMES_NDIM:
            yield _create_episode(arrays, options)
            return
        num_episodes = len(arrays["frames"])
        if any(len(array) != num_episodes for array in arrays.values()):
            raise UserError(
                f"its frames have a leading axis of {num_episodes} episodes. Save every array with that axis."
            )
        for index in range(num_episodes):
            yield _create_episode({name: array[index] for name, array in arrays.items()}, options)


def _check_array_sizes(archive: Any) -> None:
    max_bytes = max((member.file_size for member in archive.zip.infolist()), default=0)
    if max_bytes > MAX_ARRAY_BYTES:
        raise UserError(f"an array has {max_bytes} bytes, over the limit of {MAX_ARRAY_GIB} GiB. Split the file.")


def _read_arrays(archive: NpzFile, options: ReadOptions) -> dict[str, np.ndarray]:
    """Return the archive's arrays by `Episode` field name."""
    arrays = {name: archive[key] for name, key in _match_keys(list(archive), options.camera).items()}
    if options.proprio:
        num_leading_axes = 2 if arrays["frames"].ndim == BATCHED_FRAMES_NDIM else 1
        components = [archive[key] for key in options.proprio]
        vectors = [component.reshape(*component.shape[:num_leading_axes], -1) for component in components]
        arrays["proprio"] = np.concatenate(vectors, axis=-1)
    return arrays


def _match_keys(archive_keys: list[str], camera: str | None) -> dict[str, str]:
    """Return the archive key of each `Episode` field that is present."""
    accepted_keys = dict(ACCEPTED_KEYS)
    if camera:
        accepted_keys["frames"] = (camera,)
    matched_keys = {}
    for name, candidates in accepted_keys.items():
        matches = [key for key in candidates if key in archive_keys]
        if name == "frames" and len(matches) != 1:
            raise UserError(f"the key of the frames among {archive_keys} is ambiguous. Select it with --camera.")
        if len(matches) > 1:
            raise UserError(f"the keys {matches} all name the {name}. Keep a single key.")
        if matches:
            matched_keys[name] = matches[0]
    for key in ("done", "dones"):
        if key in archive_keys and "terminated" not in matched_keys:
            raise UserError(f"{key!r} may mean termination or truncation. Save it as 'terminated' or 'truncated'.")
    return matched_keys


def _create_episode(arrays: dict[str, np.ndarray], options: ReadOptions) -> Episode:
    frames = arrays["frames"]
    _check_frames(frames)
    fields: dict[str, Any] = {}
    for name, array in arrays.items():
        if name in STEP_ARRAY_NAMES:
            fields[name] = _convert_step_array(name, array, len(frames))
    if any(fields[name][:-1].any() for name in ("terminated", "truncated") if name in fields):
        raise UserError("an episode ends before its last step. Save each episode in a separate file.")
    if "proprio" in arrays:
        proprio = arrays["proprio"]
        fields["proprio"] = proprio.reshape(len(proprio), -1).astype(np.float32)
    action_spec = None
    if "actions" in fields:
        actions = fields["actions"]
        action_spec = _infer_action_spec(actions)
        fields["actions"] = action_spec.validate(actions, (len(actions),))
    source = Source(actions=action_spec, camera=options.camera, proprio=options.proprio)
    return Episode(options.resize_frames(frames), **fields, source=source)


def _check_frames(frames: np.ndarray) -> None:
    if frames.dtype != np.uint8:
        raise UserError(f"its frames are {frames.dtype}, in which white may be 1 or 255. Save them as uint8 RGB.")
    is_gray = frames.ndim == 3 and frames.shape[-1] not in CHANNEL_COUNTS
    # Exactly one of the two candidate axes must be a possible channel axis.
    has_channel_axis = frames.ndim == 4 and (frames.shape[1] in CHANNEL_COUNTS) != (frames.shape[3] in CHANNEL_COUNTS)
    if not is_gray and not has_channel_axis:
        raise UserError(f"the axes of its frames, {frames.shape}, are ambiguous. Save (T + 1, height, width, 3).")


def _convert_step_array(name: str, array: np.ndarray, num_frames: int) -> np.ndarray:
    if len(array) == num_frames:
        raise UserError(
            f"it has {num_frames} frames and as many {name}, so each frame may come before or after its step. "
            "Save T + 1 frames for T steps, with the reset frame first."
        )
    if name not in SCALAR_DTYPES:
        return array
    if array.size != len(array):
        raise UserError(f"its {name} have shape {array.shape}. Save a scalar for each step.")
    return array.ravel().astype(SCALAR_DTYPES[name])


def _infer_action_spec(actions: np.ndarray) -> ActionSpec:
    """Return a Box for floats, a MultiBinary for vectors of booleans, and otherwise a discrete space."""
    if actions.dtype.kind not in "biuf" or not np.isfinite(actions).all():
        raise UserError(f"its actions, of dtype {actions.dtype}, are not numeric or contain NaN. Save finite numbers.")
    if actions.dtype.kind == "f":
        actions = actions.astype(np.float32)
        return ActionSpec.from_bounds(actions.min(axis=0), actions.max(axis=0), "Box")
    if actions.ndim == 1:
        return ActionSpec.from_bounds(actions.min(), actions.max(), "Discrete")
    if actions.dtype == bool:
        return ActionSpec.from_bounds(np.zeros(actions.shape[1:]), np.ones(actions.shape[1:]), "MultiBinary")
    return ActionSpec.from_bounds(actions.min(axis=0), actions.max(axis=0), "MultiDiscrete")
