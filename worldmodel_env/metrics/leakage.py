"""Detects data leakage: a model's training episodes among its evaluation episodes."""

from pathlib import Path

from worldmodel_env.episodes import Episodes
from worldmodel_env.errors import UserError
from worldmodel_env.model import WorldModel
from worldmodel_env.worlds import EVALUATION_SEED, TUNING_SEED


def find_training_episodes(model: WorldModel, episodes: Episodes) -> list[Path]:
    """Return the paths of the episodes that a model was trained on.

    Args:
        model: The evaluated model. If it stores no episode hashes, every episode of its env with a seed below
            TUNING_SEED counts as a training episode.
        episodes: The evaluation episodes.
    """
    has_hashes = _has_episode_hashes(model)
    paths = []
    for index, header in enumerate(episodes.read_headers()):
        if has_hashes:
            frames = episodes.read_frames(index, slice(None))
            is_training_episode = model.training_episodes.has_episode(frames, header.seed)
        else:
            has_training_seed = header.seed is not None and header.seed < TUNING_SEED
            is_training_episode = has_training_seed and header.source.env_id == model.card.source.env_id
        if is_training_episode:
            paths.append(episodes.paths[index])
    return paths


def check_held_out(model: WorldModel, episodes: Episodes) -> None:
    """Raise UserError if `model` was trained on any of `episodes`."""
    paths = find_training_episodes(model, episodes)
    if not paths:
        return
    if _has_episode_hashes(model):
        reason = "are training episodes of this model, or start from the same seed and frame as one"
    else:
        reason = f"have a seed below {TUNING_SEED}, the range that this model's training episodes come from"
    raise UserError(
        f"{len(paths)} of the {len(episodes)} episodes in {episodes.directory} {reason} "
        f"(for example {paths[0].name}), so the scores would be optimistic. "
        f"Collect held-out episodes into a new directory with --seed {EVALUATION_SEED}, "
        "or pass --allow-training-episodes (allow_training_episodes=True in Python)."
    )


def _has_episode_hashes(model: WorldModel) -> bool:
    return len(model.training_episodes.hashes) > 0
