"""Encodes recorded episodes as the slot trajectories that training reads.

Columns are tensors by name with one row per frame, with all episodes concatenated.
"""

from itertools import chain

import numpy as np
import torch
from torch.nn import functional
from tqdm.auto import tqdm

from worldmodel_env.episodes import Episode, Episodes
from worldmodel_env.errors import UserError
from worldmodel_env.model import Trajectories, WorldModel, compute_episode_hashes
from worldmodel_env.perception import Perception
from worldmodel_env.training import distributed
from worldmodel_env.training.stage_cache import Tensors

TRACKER_BATCH_SIZE = 256
"""Number of episodes that the tracker filters at once."""
OUTCOME_DTYPES = {"rewards": torch.float32, "terminated": torch.bool, "success": torch.bool}
PER_EPISODE_COLUMNS = ("has_success", "hashes")


def build_step_columns(episode: Episode) -> Tensors:
    """Return the columns of `Trajectories` other than `slots`, with actions in the env's units.

    Each column has `episode.steps + 1` rows. Actions and outcomes that the episode lacks are zeros.
    """
    recorded = {name: torch.from_numpy(array) for name, array in episode.get_arrays().items()}
    step_index = torch.arange(episode.steps + 1)
    actions = recorded.get("actions", torch.zeros(episode.steps, dtype=torch.long))
    columns = {
        # The last frame has no action. Repeating the previous one keeps the column inside the action space.
        "actions": torch.cat([actions, actions[-1:]]),
        "step_index": step_index,
        "steps_remaining": episode.steps - step_index,
        "has_valid_frame": recorded.get("pictured", torch.ones_like(step_index, dtype=torch.bool)),
    }
    for name, dtype in OUTCOME_DTYPES.items():
        values = recorded.get(name, torch.zeros(episode.steps, dtype=dtype))
        columns[name] = functional.pad(values, (0, 1))
    return columns


@torch.no_grad()
def encode_episodes(perception: Perception, episodes: Episodes) -> Tensors:
    """Extract the slots of all frames. In a process group, each rank encodes a shard of the episodes.

    Returns:
        On the CPU: the columns of `Trajectories` with unnormalized slots and actions in the env's units,
        `proprio` of shape (num_frames, proprio_size), and PER_EPISODE_COLUMNS with one row per episode.
    """
    shards = np.array_split(range(len(episodes)), distributed.get_world_size())
    local_indices = shards[distributed.get_rank()].tolist()
    progress = tqdm(local_indices, desc="encoding episodes", unit="episode")
    local_episodes = [_encode_episode(perception, episodes[index]) for index in progress]
    encoded_episodes = list(chain.from_iterable(distributed.all_gather(local_episodes)))
    return {name: torch.cat([columns[name] for columns in encoded_episodes]) for name in encoded_episodes[0]}


def _encode_episode(perception: Perception, episode: Episode) -> Tensors:
    frames = torch.from_numpy(episode.frames).to(perception.pixel_positions.device)
    proprio = torch.zeros(len(frames), 0) if episode.proprio is None else torch.from_numpy(episode.proprio)
    return build_step_columns(episode) | {
        "slots": perception(frames[None]).slots[0].cpu(),
        "proprio": proprio.float(),
        "has_success": torch.tensor([episode.success is not None]),
        "hashes": compute_episode_hashes(episode.frames, episode.seed)[None],
    }


def normalize_columns(model: WorldModel, columns: Tensors) -> Trajectories:
    """Convert the result of `encode_episodes` to trajectories on the model's device, without the tracker."""
    frame_columns = {
        name: column.to(model.device) for name, column in columns.items() if name not in PER_EPISODE_COLUMNS
    }
    slots = model.encoder.normalize(frame_columns.pop("slots"), frame_columns.pop("proprio"))
    actions = model.action_codec(frame_columns.pop("actions"), (len(slots),))
    return Trajectories(slots, actions, **frame_columns)


@torch.no_grad()
def track_slots(model: WorldModel, trajectories: Trajectories) -> Trajectories:
    """Return a copy of `trajectories` whose slots are filtered by the model's tracker, if it has one."""
    tracked_slots = trajectories.slots.clone()
    start_rows = (trajectories.step_index == 0).nonzero()[:, 0]
    episode_lengths = trajectories.steps_remaining[start_rows]
    for episode_length in episode_lengths.unique().tolist():
        offsets = torch.arange(episode_length + 1, device=start_rows.device)
        for batch_start_rows in start_rows[episode_lengths == episode_length].split(TRACKER_BATCH_SIZE):
            rows = batch_start_rows[:, None] + offsets
            tracked_slots[rows] = model.encoder.apply_tracker(trajectories.slots[rows])[0]
    return Trajectories(**(trajectories.get_columns() | {"slots": tracked_slots}))


def encode_trajectories(model: WorldModel, episodes: Episodes) -> Trajectories:
    """Encode episodes with a trained model: extract, normalize and track their slots.

    Raises:
        UserError: The model takes actions, and the episodes have none or actions of another size.
    """
    episode_actions = episodes.get_common_source().actions
    model_actions = model.card.source.actions
    if model_actions is not None and (episode_actions is None or episode_actions.size != model_actions.size):
        description = "no actions" if episode_actions is None else episode_actions.to_space()
        raise UserError(
            f"{episodes.directory} has {description}, but the model takes {model_actions.to_space()}. "
            "Use episodes of the model's env."
        )
    columns = encode_episodes(model.encoder.perception, episodes)
    if model_actions is None:
        columns["actions"] = torch.zeros_like(columns["step_index"])
    return track_slots(model, normalize_columns(model, columns))
