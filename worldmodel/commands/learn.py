"""The learn command."""

from typing import Any, Literal

from tyro.conf import Positional

from worldmodel.arguments import EVALUATION_SEED, Env, Kwargs, Model, PathLike


def learn(
    model: Positional[Model],
    out: PathLike,
    algo: Literal["ppo", "sac", "dqn"] = "ppo",
    steps: int | None = None,
    extractor: Literal["flat", "slots"] = "flat",
    episodes: int = 100,
    first_episode: int = EVALUATION_SEED,
    baselines: bool = True,
    env: Env | None = None,
    kwargs: Kwargs | None = None,
    seed: int = 0,
    device: str = "cpu",
    workers: int | None = None,
) -> dict[str, Any]:
    """Train a Stable-Baselines3 agent in imagination, then evaluate it in the real env.

    Args:
        model: A model's directory, a pretrained model (causalworld-push, causalworld-reach, robosuite-lift or
            vizdoom-defend-line), or a Hugging Face repository as owner/name. From Python, also a WorldModel.
        out: A new directory for agent.zip and scores.json. After an interruption, the same command resumes from the
            last saved weights.
        algo: The algorithm. ppo supports every action space, sac requires a Box, and dqn a Discrete space.
        steps: Number of imagined training steps. By default 3,000,000 for ppo, 2,500,000 for sac and 1,000,000 for
            dqn.
        extractor: The policy's feature extractor. flat flattens the observation, and slots uses SlotExtractor.
        episodes: Number of real evaluation episodes.
        first_episode: Seed of the first evaluation episode. The following episodes use consecutive seeds.
        baselines: Also evaluate the random, scripted and behavior-cloned policies on the same seeds.
        env: The real env, as a Gymnasium id or module:Id. From Python, also a function that builds an env. Required
            unless the model was trained on a built-in world.
        kwargs: Keyword arguments of the real env, as a JSON object. From Python, also a dict.
        seed: Seed of the training.
        device: The torch device, such as cpu or cuda.
        workers: Number of processes that run real episodes. By default, one per core.

    Returns:
        A dict with `out` (the path of agent.zip), `algo`, `steps`, the training time in `seconds`, the model's
        `fingerprint`, `imagined_success_rate`, `imagined_mean_return`, and the real scores `episodes`, `success_rate`,
        `success_interval`, `mean_return`, `mean_last_reward`, `ms_per_action`, `first_seed` and `baselines`.
    """
    from worldmodel.pipelines.learn import train_and_evaluate_agent

    return train_and_evaluate_agent(
        model_source=model,
        output_directory=out,
        algorithm_name=algo,
        num_steps=steps,
        extractor=extractor,
        num_episodes=episodes,
        first_episode_seed=first_episode,
        include_baselines=baselines,
        env=env,
        env_kwargs=kwargs,
        seed=seed,
        device=device,
        num_workers=workers,
    )
