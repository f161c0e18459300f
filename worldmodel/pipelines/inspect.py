"""Describes and verifies a directory of episodes or a model."""

from collections import Counter
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from collectors.results import EpisodeResult, summarize_results
from worldmodel.arguments import PathLike
from worldmodel_env.episodes import Episodes
from worldmodel_env.worlds import PRETRAINED_WORLDS


def inspect_directory(directory: PathLike) -> dict[str, Any]:
    """Run `worldmodel.inspect`, which documents the argument and the result."""
    path = Path(directory).expanduser()
    is_model = directory in PRETRAINED_WORLDS or any(path.glob("model.json")) or any(path.glob("*.safetensors"))
    if not is_model:
        return _summarize_episodes(Episodes(path))
    # Deferred, so that inspecting episodes does not import torch.
    from worldmodel.pipelines.model_summary import summarize_model

    return summarize_model(directory)


def _summarize_episodes(episodes: Episodes) -> dict[str, Any]:
    num_frames = 0
    num_episodes_with_masks = 0
    policy_counts: Counter[str] = Counter()
    env_counts: Counter[str] = Counter()
    results = []
    # Reading an episode verifies the checksums of all its arrays.
    for episode in tqdm(episodes, desc="verifying", unit="episode"):
        num_frames += len(episode.frames)
        policy_counts[str(episode.policy)] += 1
        env_counts[str(episode.source.env_id)] += 1
        if episode.masks is not None:
            num_episodes_with_masks += 1
        if episode.rewards is not None:
            results.append(EpisodeResult.from_episode(episode))
    scores = summarize_results(results) if results else {}
    return scores | {
        "episodes": len(episodes),
        "frames": num_frames,
        "with_masks": num_episodes_with_masks,
        "envs": dict(env_counts),
        "policies": dict(policy_counts),
    }
