"""The plan command."""

from typing import Any, Literal

from tyro.conf import Positional

from worldmodel.arguments import EVALUATION_SEED, Env, Kwargs, Model, PlannerChoice


def plan(
    model: Positional[Model],
    episodes: int = 100,
    planner: PlannerChoice | None = None,
    prior: Literal["actor", "cloned", "none"] = "actor",
    goal_images: bool = False,
    objects: tuple[int, ...] | None = None,
    match: Literal["index", "assignment"] = "index",
    baselines: bool = True,
    env: Env | None = None,
    kwargs: Kwargs | None = None,
    seed: int = EVALUATION_SEED,
    device: str = "cpu",
    workers: int | None = None,
) -> dict[str, Any]:
    """Evaluate model predictive control (MPC) in the real env.

    Args:
        model: A model's directory, a pretrained model (causalworld-push, causalworld-reach, robosuite-lift or
            vizdoom-defend-line), or a Hugging Face repository as owner/name. From Python, also a WorldModel.
        episodes: Number of episodes.
        planner: The trajectory optimizer: cem, icem, mppi, gradient, categorical, or none to run only the prior. By
            default, MPC selects one for the action space. From Python, also an Optimizer instance.
        prior: The policy whose actions the planner refines: the actor, the behavior-cloned policy, or none.
        goal_images: Plan toward a goal image from 25 steps ahead in a held-out episode, instead of maximizing reward.
        objects: With goal images, the indices of the slots that are compared. By default, the movable objects.
        match: With goal images, how slots are paired with the goal's: by index, or by minimum-cost assignment.
        baselines: Also evaluate the random, scripted and behavior-cloned policies and the prior on the same seeds.
        env: The real env, as a Gymnasium id or module:Id. From Python, also a function that builds an env. Required
            unless the model was trained on a built-in world.
        kwargs: Keyword arguments of the real env, as a JSON object. From Python, also a dict.
        seed: Seed of the first episode. The following episodes use consecutive seeds.
        device: The torch device, such as cpu or cuda.
        workers: Number of processes that run real episodes. By default, one per core.

    Returns:
        A dict with `episodes`, `success_rate`, `success_interval`, `mean_return`, `mean_last_reward`,
        `ms_per_action`, `first_seed`, and the scores of the `baselines` by name.
    """
    from worldmodel.pipelines.plan import evaluate_planner

    return evaluate_planner(
        model_source=model,
        num_episodes=episodes,
        planner=planner,
        prior=prior,
        use_goal_images=goal_images,
        goal_slot_indices=objects,
        slot_matching=match,
        include_baselines=baselines,
        env=env,
        env_kwargs=kwargs,
        first_seed=seed,
        device=device,
        num_workers=workers,
    )
