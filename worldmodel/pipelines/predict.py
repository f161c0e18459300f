"""Continues a clip open loop, and writes the prediction as a video."""

from pathlib import Path
from typing import Any

import numpy as np

from worldmodel.arguments import check_positive
from worldmodel.pipelines.video import compose_panels, validate_video_path, write_video
from worldmodel_env.checkpoints import load
from worldmodel_env.episodes import Episode
from worldmodel_env.episodes.formats import ReadOptions, find_sources
from worldmodel_env.errors import UserError
from worldmodel_env.model import WorldModel


def predict_video(
    model: str | Path | WorldModel,
    video: str | Path,
    out: str | Path | None,
    num_context_frames: int,
    max_steps: int,
    device: str,
) -> dict[str, Any]:
    """Run `worldmodel.predict`, which documents the arguments and the result."""
    check_positive(context=num_context_frames, steps=max_steps)
    input_path = Path(video).expanduser()
    world_model = load(model, device)
    output_path = Path(out or f"{input_path.absolute().stem}-predicted.mp4").expanduser()
    validate_video_path(output_path)

    clip = _read_clip(input_path, world_model)
    real_frames = clip.frames[: num_context_frames + max_steps]
    num_steps = len(real_frames) - num_context_frames
    if num_steps <= 0:
        raise UserError(
            f"{input_path} has {len(real_frames)} frames, so none follows the first {num_context_frames}. "
            "Lower --context."
        )
    # A model that was trained without actions has the single action 0.
    actions = clip.actions if world_model.card.source.actions else np.zeros(clip.steps, int)
    if actions is None:
        raise UserError(
            f"The model needs actions, but {input_path} has none. "
            "Pass an npz file that contains them, or a model that was trained on videos."
        )

    predicted_frames = _predict_frames(world_model, clip, actions, num_context_frames, num_steps)
    imagined_frames = np.concatenate([real_frames[:num_context_frames], predicted_frames])
    panels = {"real": real_frames, f"imagined after frame {num_context_frames}": imagined_frames}
    write_video(output_path, compose_panels(panels), clip.source.fps)
    return {"video": str(output_path), "context": num_context_frames, "steps": num_steps}


def _read_clip(path: Path, model: WorldModel) -> Episode:
    """Read the first episode at `path`, with the camera, proprioception and frame size of `model`."""
    sources = find_sources(path) if path.exists() else []
    if len(sources) != 1:
        raise UserError(
            f"There are {len(sources)} clips at {path}. Pass a single video, GIF, npz file or directory of frames."
        )
    card = model.card
    options = ReadOptions(card.frame_size, card.source.camera, card.source.proprio)
    return next(sources[0].read_episodes(options))


def _predict_frames(
    model: WorldModel, clip: Episode, actions: np.ndarray, num_context_frames: int, num_steps: int
) -> np.ndarray:
    """Return the frames that follow the context, uint8 (num_steps, height, width, 3)."""
    num_context_steps = num_context_frames - 1
    context_frames = clip.frames[None, :num_context_frames]
    context_actions = actions[None, :num_context_steps] if num_context_steps > 0 else None
    context_proprio = None if clip.proprio is None else clip.proprio[None, :num_context_frames]
    state = model.start(context_frames, context_actions, context_proprio)
    future = model.rollout(state, actions[None, num_context_steps : num_context_steps + num_steps])
    return model.decode(future.slots[0]).cpu().numpy()
