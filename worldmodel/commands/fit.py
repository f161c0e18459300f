"""The fit command."""

from typing import Any

from tyro.conf import Positional

from worldmodel.arguments import DynamicsChoice, Env, Kwargs, PathLike, PolicyChoice, PresetChoice


def fit(
    env: Positional[Env],
    out: PathLike,
    episodes: int | None = None,
    rounds: int = 3,
    round_episodes: int | None = None,
    policy: PolicyChoice = "mixed",
    preset: PresetChoice = "default",
    dynamics: DynamicsChoice | None = None,
    data: PathLike | None = None,
    steps: int | None = None,
    kwargs: Kwargs | None = None,
    camera: str | None = None,
    proprio: tuple[str, ...] | None = None,
    seed: int = 0,
    device: str = "cpu",
    workers: int | None = None,
) -> dict[str, Any]:
    """Build a model of an env: record episodes, train, then alternate on-policy recording and training.

    Args:
        env: A built-in world (causalworld-push, causalworld-reach, robosuite-lift or vizdoom-defend-line), a Gymnasium
            id, or module:Id. From Python, also a function that builds an env.
        out: A new directory for the model. After an interruption, the same command resumes from the last finished
            episode or stage.
        episodes: Number of initial episodes. By default, enough for 30,000 steps.
        rounds: Number of rounds. Each records episodes with the model's actor and exploration policy, and trains
            further.
        round_episodes: Number of episodes per round. By default, enough for 4,800 steps.
        policy: The initial policy: random; wandering (temporally correlated random actions); mixed or blind
            (mixtures of policies, which are wandering in an env without a scripted expert); or, with a scripted
            expert, scripted, noisy, decoy or probing. From Python, also a function of the env's observation, or a
            Stable-Baselines3 agent.
        preset: The hyperparameters. default selects a preset from the episodes. The others are fixed-camera,
            moving-camera, video, a built-in world's name, paper, paper-recurrent, paper-statm, and tiny, which tests a
            setup in seconds. Also a .toml settings file that overrides a preset, or from Python a Preset.
        dynamics: The dynamics architecture: compas, slotpi, or one of the baselines statm, compas-paper, slotformer,
            ocvp, ocvp-add, ocvp-slot, gnn, mlp and copy. By default, the preset's. A settings file's values override
            it. From Python, also a settings instance such as SlotPiSettings(), or a Dynamics subclass.
        data: Directory for the episodes. By default, OUT-episodes.
        steps: Time limit of an episode, in steps. By default, the env's.
        kwargs: Keyword arguments of the env, as a JSON object. From Python, also a dict.
        camera: Observation key of the image, if there are several. A nested key is a path, such as sensors/front.
        proprio: Observation keys or key paths of the proprioception. By default "proprio", if the observation has it.
        seed: Seed of the episodes and the training.
        device: The torch device, such as cpu or cuda.
        workers: Number of processes that run real episodes. By default, one per core.

    Returns:
        A dict with `out`, `logs`, `objects`, `real_steps`, `fingerprint` and `seconds`; `observation`, the recorded
        and dropped observation keys; `rounds`, the actor's real and imagined scores after each round; `baselines`, a
        random policy's scores; `failed`, which is True if the actor does not beat the random policy or its imagined
        and real returns disagree; and `verdict`, a list of messages that explain it.
    """
    from worldmodel.pipelines.fit import fit_model

    return fit_model(
        env=env,
        output_directory=out,
        num_initial_episodes=episodes,
        num_rounds=rounds,
        num_round_episodes=round_episodes,
        policy=policy,
        preset=preset,
        dynamics=dynamics,
        episode_directory=data,
        time_limit=steps,
        env_kwargs=kwargs,
        camera=camera,
        proprio=proprio,
        seed=seed,
        device=device,
        num_workers=workers,
    )
