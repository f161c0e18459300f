"""Writes an evaluation as a self-contained HTML page."""

import base64
import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from worldmodel_env.episodes import Episodes
from worldmodel_env.errors import require_dependency
from worldmodel_env.files import check_path_available, check_writable, write_atomic
from worldmodel_env.library_defaults import preload_matplotlib
from worldmodel_env.metrics.reliability import MAX_SLOT_ERROR, OpenLoopRollouts
from worldmodel_env.model import Trajectories, WorldModel
from worldmodel_env.perception import render_segmentation

with require_dependency("The HTML report", "pip install matplotlib jinja2"):
    preload_matplotlib()
    import jinja2
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

TEMPLATE_PATH = Path(__file__).with_name("report.html")
GENERATOR_MARKER = b'<!doctype html>\n<meta name="generator" content="worldmodel evaluate">'
"""The first bytes of every report. Only a file that starts with them is overwritten, so they must not change."""
MAX_DISPLAYED_EPISODES = 4
REFERENCE_LINE_STYLE: dict[str, Any] = {"color": "gray", "linestyle": "--"}


def check_report_path(path: Path) -> None:
    """Raise OSError unless `path` is writable, and is either unused or an earlier report."""
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a directory. Name a file for the report, such as report.html.")
    if path.exists():
        with path.open("rb") as file:
            is_report = file.read(len(GENERATOR_MARKER)) == GENERATOR_MARKER
        if not is_report:
            check_path_available(path)
    check_writable(path)


def write_report(
    path: Path,
    model: WorldModel,
    episodes: Episodes,
    trajectories: Trajectories,
    replay: OpenLoopRollouts,
    scores: dict[str, Any],
) -> None:
    """Write the report atomically.

    Args:
        path: The output file.
        model: The evaluated model.
        episodes: The episodes that it was evaluated on.
        trajectories: `episodes`, encoded by `model`.
        replay: The open-loop rollouts of `model` on `trajectories`.
        scores: The result of `worldmodel.evaluate`.
    """
    num_episodes = min(len(episodes), MAX_DISPLAYED_EPISODES)
    rollouts = [_render_rollout(model, episodes, trajectories, replay, index) for index in range(num_episodes)]
    charts = {
        "Slot error by rollout step": _render_chart(_plot_slot_error, replay),
        "Uncertainty by rollout step": _render_chart(_plot_uncertainty, replay),
    }
    if model.card.has_rewards and episodes.read_header(0).has_rewards:
        charts["Returns"] = _render_chart(_plot_returns, replay)
    template = jinja2.Environment(autoescape=True).from_string(TEMPLATE_PATH.read_text("utf-8"))
    title = model.card.source.env_id or episodes.directory.name
    page = template.render(title=title, scores=scores, rollouts=rollouts, charts=charts)
    write_atomic(path, GENERATOR_MARKER + page.encode(errors="replace"))


def _render_rollout(
    model: WorldModel, episodes: Episodes, trajectories: Trajectories, replay: OpenLoopRollouts, episode_index: int
) -> dict[str, Any]:
    """Render an episode's first rollout as a PNG with one row per step: real frame, imagined frame, segmentation."""
    start_row = replay.start_rows[episode_index]
    start_step = int(trajectories.step_index[start_row])
    num_steps = min(int(trajectories.steps_remaining[start_row]), len(replay.slot_errors))

    # Perception can be recurrent, so the segmentation starts at the episode's first frame.
    real_frames = episodes.read_frames(episode_index, slice(start_step + num_steps + 1))
    segmentations = render_segmentation(model.encoder.perception, real_frames)
    initial_frame = model.decode(trajectories.slots[start_row][None]).cpu().numpy()
    predicted_frames = model.decode(replay.slots[episode_index, :num_steps]).cpu().numpy()
    imagined_frames = np.concatenate([initial_frame, predicted_frames])

    rows = np.concatenate([real_frames[start_step:], imagined_frames, segmentations[start_step:]], axis=2)
    filmstrip = np.vstack(list(rows))
    _, png = cv2.imencode(".png", cv2.cvtColor(filmstrip, cv2.COLOR_RGB2BGR))
    return {
        "episode_name": episodes.paths[episode_index].name,
        "num_steps": num_steps,
        "filmstrip": base64.b64encode(png.tobytes()).decode(),
    }


def _render_chart(plot: Callable[[Axes, OpenLoopRollouts], None], replay: OpenLoopRollouts) -> str:
    """Return the chart that `plot` draws, as base64-encoded SVG."""
    figure = Figure(figsize=(4, 3), layout="constrained")
    axes = figure.subplots()
    plot(axes, replay)
    axes.legend(fontsize="small")
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg")
    return base64.b64encode(buffer.getvalue()).decode()


def _plot_slot_error(axes: Axes, replay: OpenLoopRollouts) -> None:
    steps = np.arange(1, len(replay.slot_errors) + 1)
    axes.plot(steps, replay.slot_errors, ".-", label="model")
    axes.plot(steps, replay.copy_errors, ".-", label="copying the last frame")
    axes.axhline(MAX_SLOT_ERROR, label="maximum reliable error", **REFERENCE_LINE_STYLE)
    axes.set(xlabel="rollout step", ylabel="squared error / slot variance", ylim=(0, None))


def _plot_uncertainty(axes: Axes, replay: OpenLoopRollouts) -> None:
    steps = np.arange(1, len(replay.uncertainties) + 1)
    axes.plot(steps, replay.uncertainties, ".-", label="mean over rollouts")
    axes.axhline(1, label="penalty threshold", **REFERENCE_LINE_STYLE)
    axes.set(xlabel="rollout step", ylabel="epistemic uncertainty", ylim=(0, None))


def _plot_returns(axes: Axes, replay: OpenLoopRollouts) -> None:
    axes.plot(replay.real_returns, replay.imagined_returns, "o", alpha=0.6, label="episode")
    all_returns = np.concatenate([replay.real_returns, replay.imagined_returns])
    return_range = [all_returns.min(), all_returns.max()]
    axes.plot(return_range, return_range, label="imagined = real", **REFERENCE_LINE_STYLE)
    axes.set(xlabel=f"real return over up to {len(replay.slot_errors)} steps", ylabel="imagined return")
