"""Evaluates model predictive control (MPC) in the real env."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from collectors import goals
from collectors.env_factory import EnvFactory
from collectors.policies import Policy
from collectors.workers import MakeEnv
from planners import MPC, Optimizer, Unchanged, create_optimizer
from worldmodel.arguments import Env, Kwargs, Model, PlannerChoice, check_choice, check_positive, create_seed_range
from worldmodel.pipelines.agent_evaluation import evaluate_in_real_env
from worldmodel.pipelines.agents import create_baselines, wrap_with_encoder
from worldmodel_env.checkpoints import load
from worldmodel_env.errors import UserError


def evaluate_planner(
    *,
    model_source: Model,
    num_episodes: int,
    planner: PlannerChoice | None,
    prior: Literal["actor", "cloned", "none"],
    use_goal_images: bool,
    goal_slot_indices: tuple[int, ...] | None,
    slot_matching: Literal["index", "assignment"],
    include_baselines: bool,
    env: Env | None,
    env_kwargs: Kwargs | None,
    first_seed: int,
    device: str,
    num_workers: int | None,
) -> dict[str, Any]:
    """Run `worldmodel.plan`, which documents the arguments and the result."""
    check_positive(workers=num_workers)
    check_choice("baselines", include_baselines, (True, False))
    _check_goal_arguments(use_goal_images, goal_slot_indices, slot_matching)
    seeds = create_seed_range(first_seed, num_episodes)
    model = load(model_source, device)
    optimizer = _resolve_optimizer(planner)

    def create_controller(optimizer: Optimizer | None, seed: int, goal_image: np.ndarray | None) -> MPC:
        controller = MPC(model, optimizer, prior=prior, seed=seed)
        if goal_image is not None:
            controller.reset(goal_image, objects=goal_slot_indices, match=slot_matching)
        return controller

    def create_policy(optimizer: Optimizer | None, get_goal_image: Callable[[int], np.ndarray | None]) -> Policy:
        return wrap_with_encoder(
            model, lambda seed: create_controller(optimizer, seed, get_goal_image(seed)).act, "mpc"
        )

    # MPC validates its arguments. Creating one here reports an error before any env is built.
    frame_size = model.card.frame_size
    blank_image = np.zeros((frame_size, frame_size, 3), np.uint8)
    create_controller(optimizer, first_seed, blank_image if use_goal_images else None)
    if not use_goal_images:
        model.card.require_signal("rewards", "Planning without goal_images")

    time_limit = goals.REQUIRED_TIME_LIMIT if use_goal_images else None
    make_env: MakeEnv = EnvFactory.from_model(model, env, env_kwargs, steps=time_limit).check_compatible(model)
    goal_images: dict[int, np.ndarray] = {}
    if use_goal_images:
        # The extra seed provides the mismatched goal of the last episode.
        goal_seeds = create_seed_range(first_seed, num_episodes + 1)
        make_env, goal_pairs = goals.create_goal_task(make_env, goal_seeds, num_workers)
        goal_images = {seed: pair.goal_image for seed, pair in goal_pairs.items()}

    baselines = {}
    if include_baselines:
        baselines = create_baselines(model)
        baselines["prior"] = create_policy(Unchanged(), goal_images.get)
    if include_baselines and use_goal_images:
        # A control: a planner that scores as well with the next episode's goal image ignores its goal.
        baselines["other picture"] = create_policy(optimizer, lambda seed: goal_images[seed + 1])
        if "scripted" in baselines:
            baselines["scripted"] = goals.create_scripted_behavior
    return evaluate_in_real_env(make_env, create_policy(optimizer, goal_images.get), baselines, seeds, num_workers)


def _check_goal_arguments(use_goal_images: bool, slot_indices: tuple[int, ...] | None, slot_matching: str) -> None:
    check_choice("goal_images", use_goal_images, (True, False))
    check_choice("match", slot_matching, ("index", "assignment"))
    if not use_goal_images and (slot_indices is not None or slot_matching != "index"):
        raise UserError(
            f"objects and match apply only to goal images, got objects={slot_indices} and match={slot_matching!r} "
            "with goal_images=False. Add --goal-images."
        )


def _resolve_optimizer(planner: PlannerChoice | None) -> Optimizer | None:
    if isinstance(planner, str):
        return create_optimizer(planner)
    if planner is not None and (isinstance(planner, type) or not hasattr(planner, "minimise")):
        raise UserError(f"planner is {planner!r}. Pass a planner's name, or an Optimizer instance such as CEM().")
    return planner
