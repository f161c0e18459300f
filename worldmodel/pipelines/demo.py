"""Records a video of MPC in the real simulator."""

from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from collectors.env_factory import EnvFactory
from collectors.recording import evaluate_episode
from collectors.results import summarize_results
from planners import MPC
from worldmodel.arguments import Model, PathLike, create_seed_range
from worldmodel.pipelines.agents import Agent, wrap_with_encoder
from worldmodel.pipelines.video import compose_panels, validate_video_path, write_video
from worldmodel_env.checkpoints import load
from worldmodel_env.perception import render_segmentation


def record_demo(
    *,
    output_path: PathLike | None,
    model_source: Model,
    num_episodes: int,
    time_limit: int | None,
    first_seed: int,
    device: str,
) -> dict[str, Any]:
    """Run `worldmodel.demo`, which documents the arguments and the result."""
    video_path = validate_video_path(Path(output_path or _find_unused_video_path()).expanduser())
    seeds = create_seed_range(first_seed, num_episodes)
    model = load(model_source, device)
    plan_frames: list[np.ndarray] = []

    def create_agent(seed: int) -> Agent:
        planner = MPC(model, seed=seed)

        def select_action(observation: np.ndarray) -> np.ndarray:
            action = planner.act(observation)
            final_slots = planner.imagined().slots[0, -1]
            plan_frames.append(model.decode(final_slots).cpu().numpy())
            return action

        return select_action

    policy = wrap_with_encoder(model, create_agent, "mpc")
    env_factory = EnvFactory.from_model(model, steps=time_limit)
    clips = []
    results = []
    with closing(env_factory()) as env:
        for seed in tqdm(seeds, unit="episode"):
            episode, result = evaluate_episode(env, policy, seed)
            # No plan is made from the final frame.
            clips.append(episode.frames[:-1])
            results.append(result)

    segmentations = [render_segmentation(model.encoder.perception, clip) for clip in clips]
    panels = {
        "real simulator": np.concatenate(clips),
        "slots": np.concatenate(segmentations),
        "imagined end of plan": np.stack(plan_frames),
    }
    write_video(video_path, compose_panels(panels), model.card.source.fps)
    return {"video": str(video_path)} | summarize_results(results)


def _find_unused_video_path() -> Path:
    """Return the first of demo.mp4, demo-2.mp4, demo-3.mp4, ... that does not exist."""
    path = Path("demo.mp4")
    index = 1
    while path.exists():
        index += 1
        path = Path(f"demo-{index}.mp4")
    return path
