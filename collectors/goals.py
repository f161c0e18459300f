"""The goal-image task: move an object to its position in an image from another rollout of the scene."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import count
from typing import Any, NamedTuple, Protocol, runtime_checkable

import gymnasium
import numpy as np

from collectors.experts import get_expert
from collectors.policies import Behavior, Observation, create_blind_behavior
from collectors.workers import MakeEnv, map_seeds
from worldmodel_env.errors import UserError

MAX_START_STEP = 7
"""Latest step of the source rollout at which the task starts."""

GOAL_OFFSET_STEPS = 25
"""Number of steps from the start to the goal image in the source rollout."""

MAX_TASK_STEPS = 50
"""Number of steps in which the agent must reach the goal."""

REQUIRED_TIME_LIMIT = MAX_START_STEP + MAX_TASK_STEPS
"""The time limit, in steps, that the wrapped env requires."""


@runtime_checkable
class Placeable(Protocol):
    """A simulator that reports ground-truth positions, with which the goal-image task is scored."""

    tolerance: float
    """Distance from the goal below which the task is solved, in the units of `places`."""

    def places(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the positions of the object and of the env's goal marker, as vectors of equal shape."""


class StartGoalPair(NamedTuple):
    """The start and the goal of one episode."""

    prefix_actions: list[np.ndarray]
    """The actions that lead from the reset to the start state."""

    goal_image: np.ndarray
    """The goal image, uint8 of shape (size, size, 3)."""

    goal_position: np.ndarray
    """The object's position in the goal image, in the units of `Placeable.places`."""


class GoalTask(gymnasium.Wrapper[Observation, Any, Observation, Any]):
    """Replaces an env's reward with minus the distance from the object to its goal position.

    Args:
        make_env: Creates a `Placeable` env.
        pairs: The start and the goal for each seed that `reset` may receive.
    """

    def __init__(self, make_env: MakeEnv, pairs: Mapping[int, StartGoalPair]) -> None:
        super().__init__(make_env())
        self.simulator = _get_placeable(self.env)
        self.pairs = pairs

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Reset to the start state of the start-goal pair of `seed`."""
        assert seed is not None
        self.pair = self.pairs[seed]
        self._elapsed_steps = 0
        observation, _ = self.env.reset(seed=seed)
        for action in self.pair.prefix_actions:
            observation, *_ = self.env.step(action)
        return observation, {}

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """Step the env. The reward is the object's negative distance from the goal position."""
        observation, _, terminated, _, _ = self.env.step(action)
        self._elapsed_steps += 1
        truncated = self._elapsed_steps >= MAX_TASK_STEPS
        object_position, _ = self.simulator.places()
        distance = float(np.linalg.norm(object_position - self.pair.goal_position))
        info = {"is_success": distance < self.simulator.tolerance}
        return observation, -distance, terminated, truncated, info


def create_goal_task(
    make_env: MakeEnv, seeds: Sequence[int], num_workers: int | None
) -> tuple[MakeEnv, dict[int, StartGoalPair]]:
    """Sample a start and a goal for each seed.

    Args:
        make_env: Creates a `Placeable` env.
        seeds: The seeds of the episodes.
        num_workers: Number of processes. None uses every core.

    Returns:
        A function that creates the `GoalTask`, and the start and the goal for each seed.
    """
    sampled_pairs = map_seeds(make_env, _sample_pair, seeds, num_workers, "goal images")
    pairs = dict(zip(seeds, sampled_pairs, strict=True))
    return partial(GoalTask, make_env, pairs), pairs


def create_scripted_behavior(env: gymnasium.Env[Any, Any], seed: int) -> Behavior:
    """Follow the scripted expert to the ground-truth goal position of a `GoalTask`."""
    expert = get_expert(env)
    goal_position = env.get_wrapper_attr("pair").goal_position
    return Behavior("scripted", lambda _: expert.compute_expert_action(goal_position))


def _sample_pair(env: gymnasium.Env[Any, Any], seed: int) -> StartGoalPair:
    """Sample blind rollouts until neither a no-op nor solving the env's task reaches the goal."""
    simulator = _get_placeable(env)
    for attempt in count():
        rng = np.random.default_rng([seed, attempt, GOAL_OFFSET_STEPS])
        policy_seed = int(rng.integers(2**40, 2**41))
        start_step = rng.integers(MAX_START_STEP + 1)

        observation, _ = env.reset(seed=seed)
        behavior = create_blind_behavior(env, policy_seed)
        actions = []
        object_positions = [simulator.places()[0]]
        for _ in range(start_step + GOAL_OFFSET_STEPS):
            actions.append(behavior.act(observation))
            observation, *_ = env.step(actions[-1])
            object_positions.append(simulator.places()[0])

        goal_position, marker_position = simulator.places()
        trivial_positions = np.stack([object_positions[start_step], marker_position])
        distances = np.linalg.norm(trivial_positions - goal_position, axis=1)
        if (distances >= simulator.tolerance).all():
            break
    return StartGoalPair(actions[:start_step], observation["pixels"], goal_position)


def _get_placeable(env: gymnasium.Env[Any, Any]) -> Placeable:
    if not isinstance(env.unwrapped, Placeable):
        raise UserError(
            f"{env.unwrapped} cannot score goal images, because it does not implement "
            "collectors.goals.Placeable. To plan toward an image without a score, use MPC.reset(goal=...)."
        )
    return env.unwrapped
