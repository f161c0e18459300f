"""The collect command."""

from typing import Any

from tyro.conf import Positional

from worldmodel.arguments import Env, Kwargs, PathLike, PolicyChoice


def collect(
    env: Positional[Env],
    out: PathLike,
    episodes: int = 1000,
    policy: PolicyChoice = "mixed",
    steps: int | None = None,
    masks: bool = False,
    kwargs: Kwargs | None = None,
    camera: str | None = None,
    proprio: tuple[str, ...] | None = None,
    seed: int = 0,
    workers: int | None = None,
    ray: str | None = None,
) -> dict[str, Any]:
    """Record episodes of a real env.

    Args:
        env: A built-in world (causalworld-push, causalworld-reach, robosuite-lift or vizdoom-defend-line), a Gymnasium
            id, or module:Id. From Python, also a function that builds an env.
        out: Output directory for the episodes. Running the command again records only the missing episodes.
        episodes: Total number of episodes, including those that an earlier run recorded.
        policy: The behavior policy: random; wandering (temporally correlated random actions); mixed or blind
            (mixtures of policies, which are wandering in an env without a scripted expert); or, with a scripted
            expert, scripted, noisy, decoy or probing. From Python, also a function of the env's observation, or a
            Stable-Baselines3 agent.
        steps: Time limit of an episode, in steps. By default, the env's.
        masks: Also store the simulator's segmentation masks, for evaluation. Requires a built-in world.
        kwargs: Keyword arguments of the env, as a JSON object. From Python, also a dict.
        camera: Observation key of the image, if there are several. A nested key is a path, such as sensors/front.
        proprio: Observation keys or key paths of the proprioception. By default "proprio", if the observation has it.
        seed: Seed of the first episode. The following episodes use consecutive seeds.
        workers: Number of processes that run real episodes. By default, one per core.
        ray: Address of a Ray cluster that runs the episodes: auto for a running cluster, or local for a new one.

    Returns:
        A dict with `episodes`, `newly_recorded`, `out`, and `observation`, which gives the source of the `image` and
        the observation keys that were `kept` and `dropped`.
    """
    from worldmodel.pipelines.collect import collect_episodes

    return collect_episodes(
        env=env,
        output_directory=out,
        num_episodes=episodes,
        policy=policy,
        time_limit=steps,
        record_masks=masks,
        env_kwargs=kwargs,
        camera=camera,
        proprio=proprio,
        first_seed=seed,
        num_workers=workers,
        ray_address=ray,
    )
