"""Reads robomimic's HDF5 datasets."""

import json
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import h5py
import numpy as np

from worldmodel_env.episodes.episode import Episode, Source
from worldmodel_env.episodes.formats.base import DataFormat, ReadOptions
from worldmodel_env.episodes.hdf5 import get_numeric_dataset, open_hdf5
from worldmodel_env.episodes.listing import sort_naturally
from worldmodel_env.errors import UserError
from worldmodel_env.spaces import ActionSpec


class RobomimicFormat(DataFormat):
    """A file of demonstrations with RGB images, in which `obs[t]` precedes action t and `next_obs[t]` follows it."""

    name = "robomimic"
    suffixes = (".hdf5", ".h5")

    def read_episodes(self, path: Path, options: ReadOptions) -> Iterator[Episode]:
        """Yield one episode per demonstration in the HDF5 file at `path`, in natural sort order."""
        with open_hdf5(path) as file:
            if "header" in file.attrs:
                raise UserError("it is already an episode file. Train on its directory, or copy it to the output.")
            demos = file["data"]
            env_name = json.loads(demos.attrs.get("env_args", "{}")).get("env_name")
            for demo_name in sort_naturally(demos):
                yield _convert_demo(demos[demo_name], env_name, options)


def _convert_demo(demo: h5py.Group, env_name: str | None, options: ReadOptions) -> Episode:
    observations = demo.get("obs", {})
    camera = _select_camera(observations, options.camera)
    proprio_keys = options.proprio or ()
    for key in proprio_keys:
        if key not in observations:
            raise UserError(f"it has no observation {key!r}. Choose from {list(observations)}.")

    frames = options.resize_frames(_read_observations(demo, camera))
    # Without next_obs, no frame follows the last action, which is therefore dropped.
    num_steps = len(frames) - 1
    proprio = None
    if proprio_keys:
        vectors = [np.reshape(list(_read_observations(demo, key)), (len(frames), -1)) for key in proprio_keys]
        proprio = np.concatenate(vectors, axis=1, dtype=np.float32)
    rewards = None
    if "rewards" in demo:
        rewards = get_numeric_dataset(demo, "rewards")[:num_steps].astype(np.float32)

    # Actions are nominally in [-1, 1]. The bounds are widened for datasets that exceed that.
    actions = get_numeric_dataset(demo, "actions")[()].astype(np.float32)
    low = np.minimum(-1, actions.min(axis=0))
    high = np.maximum(1, actions.max(axis=0))
    action_spec = ActionSpec.from_bounds(low, high, "Box")
    # `dones` marks either success or the last step. Neither is a terminal state, so it is ignored.
    return Episode(
        frames,
        proprio=proprio,
        actions=actions[:num_steps],
        rewards=rewards,
        terminated=np.zeros(num_steps, bool),
        truncated=np.arange(num_steps) == num_steps - 1,
        source=Source(env_name, actions=action_spec, camera=camera, proprio=options.proprio),
    )


def _select_camera(observations: h5py.Group, camera: str | None) -> str:
    image_keys = [key for key, values in observations.items() if values.ndim == 4 and values.dtype == np.uint8]
    if not image_keys:
        raise UserError("it has no images. Add them with robomimic's dataset_states_to_obs.py --camera_names.")
    if not camera and len(image_keys) == 1:
        return image_keys[0]
    if camera is None or camera not in image_keys:
        raise UserError(f"it has the images {image_keys}. Select a key with --camera.")
    return camera


def _read_observations(demo: h5py.Group, key: str) -> Iterator[np.ndarray]:
    """Yield the observation before each action, and then the final observation if it is stored."""
    final_observations = get_numeric_dataset(demo, f"next_obs/{key}")[-1:] if "next_obs" in demo else ()
    return chain(get_numeric_dataset(demo, f"obs/{key}")[()], final_observations)
