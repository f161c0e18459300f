"""The demo command."""

from typing import Any

from worldmodel.arguments import EVALUATION_SEED, Model, PathLike


def demo(
    out: PathLike | None = None,
    model: Model = "causalworld-push",
    episodes: int = 4,
    steps: int | None = None,
    seed: int = EVALUATION_SEED,
    device: str = "cpu",
) -> dict[str, Any]:
    """Run MPC in the real simulator, and write a video of the frames, the slots and the imagined plans.

    Args:
        out: A new .mp4 or .gif file. By default, the first unused name of demo.mp4, demo-2.mp4, and so on.
        model: A pretrained model (causalworld-push, causalworld-reach, robosuite-lift or vizdoom-defend-line), or the
            directory of a model of one of those worlds. From Python, also a WorldModel.
        episodes: Number of episodes.
        steps: Time limit of an episode, in steps. By default, the env's.
        seed: Seed of the first episode. The following episodes use consecutive seeds.
        device: The torch device, such as cpu or cuda.

    Returns:
        A dict with the path of the `video`, and `episodes`, `success_rate`, `success_interval`, `mean_return`
        and `mean_last_reward`.
    """
    from worldmodel.pipelines.demo import record_demo

    return record_demo(
        output_path=out, model_source=model, num_episodes=episodes, time_limit=steps, first_seed=seed, device=device
    )
