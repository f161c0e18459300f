"""Scores a model's segmentation and predictions on recorded episodes."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from worldmodel.arguments import Model, PathLike, check_positive
from worldmodel.pipelines.verdict import build_verdict
from worldmodel_env.checkpoints import load
from worldmodel_env.episodes import Episodes
from worldmodel_env.metrics.diagnostics import Diagnostics, compute_diagnostics
from worldmodel_env.metrics.leakage import check_held_out, find_training_episodes
from worldmodel_env.metrics.masks import MASK_SCORES, compute_fixed_iou, compute_mask_scores
from worldmodel_env.metrics.overlaps import Overlaps, count_overlaps
from worldmodel_env.metrics.prediction import compute_prediction_scores
from worldmodel_env.metrics.reliability import replay_actions
from worldmodel_env.model import Trajectories, WorldModel
from worldmodel_env.training.encoding import encode_trajectories


def evaluate_model(
    *,
    model_source: Model,
    episode_directory: PathLike,
    html_path: PathLike | None,
    horizons: Sequence[int],
    spans: Sequence[int],
    refine_masks_by_color: bool,
    device: str,
    allow_training_episodes: bool,
) -> dict[str, Any]:
    """Run `worldmodel.evaluate`, which documents the arguments and the result."""
    check_positive(horizon=min(horizons, default=1), span=min(spans, default=1))
    if html_path is not None:
        # Deferred, because matplotlib and jinja2 are optional.
        from worldmodel.pipelines import report

        report_path = Path(html_path).expanduser()
        report.check_report_path(report_path)
    model = load(model_source, device)
    episodes = Episodes(episode_directory)
    if allow_training_episodes:
        num_training_episodes = len(find_training_episodes(model, episodes))
    else:
        check_held_out(model, episodes)
        num_training_episodes = 0

    trajectories = encode_trajectories(model, episodes)
    overlaps = [
        count_overlaps(model.encoder.perception, episode, refine_masks_by_color)
        for episode in tqdm(episodes, desc="masks", unit="episode")
        if episode.masks is not None
    ]
    mask_scores = compute_mask_scores(overlaps) if overlaps else dict.fromkeys(MASK_SCORES)
    object_ious = compute_fixed_iou(overlaps, episodes.get_common_source().objects) if overlaps else None
    horizon_scores = _score_horizons(model, episodes, trajectories, horizons)
    replay = replay_actions(model, trajectories)
    diagnostics = compute_diagnostics(model, trajectories, replay, episodes.read_header(0).has_rewards)
    scores = {
        "verdict": build_verdict(
            model, episodes, trajectories, replay, diagnostics, object_ious, num_training_episodes
        ),
        **_serialize_diagnostics(diagnostics),
        "episodes": len(episodes),
        "training_episodes": num_training_episodes,
        "with_masks": len(overlaps),
        **mask_scores,
        "object_iou": object_ious,
        # The prediction scores replace this default, unless no episode is long enough for a rollout.
        "slot_mse": None,
        **compute_prediction_scores(model, episodes, trajectories),
        "horizons": horizon_scores or None,
        "spans": _score_spans(overlaps, spans) or None,
    }
    if html_path is None:
        return scores | {"html": None}
    report.write_report(report_path, model, episodes, trajectories, replay, scores)
    return scores | {"html": str(html_path)}


def _score_horizons(
    model: WorldModel, episodes: Episodes, trajectories: Trajectories, horizons: Sequence[int]
) -> dict[str, Any]:
    """Return the prediction scores at each horizon for which some episode is long enough."""
    scores_by_horizon = {}
    for horizon in horizons:
        scores = compute_prediction_scores(model, episodes, trajectories, horizon)
        if scores:
            scores_by_horizon[f"{horizon} steps"] = scores
    return scores_by_horizon


def _score_spans(overlaps: Sequence[Overlaps], spans: Sequence[int]) -> dict[str, Any]:
    """Return the mask scores over the first `span` steps, for each span for which some episode is long enough."""
    scores_by_span = {}
    for span in spans:
        prefixes = [episode.truncate(span) for episode in overlaps if len(episode.next_frame_counts) >= span]
        if prefixes:
            scores_by_span[f"{span} steps"] = compute_mask_scores(prefixes) | {"episodes": len(prefixes)}
    return scores_by_span


def _serialize_diagnostics(diagnostics: Diagnostics) -> dict[str, Any]:
    one_step = diagnostics.one_step
    rollout = diagnostics.rollout
    return {
        "trusted_steps": diagnostics.reliable_horizon,
        "slot_horizon": diagnostics.slot_horizon,
        "reward": {"one_step": asdict(one_step.reward), "rollout": asdict(rollout.reward)},
        "termination": {"one_step": asdict(one_step.termination), "rollout": asdict(rollout.termination)},
    }
