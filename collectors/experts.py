"""The interface through which a simulator provides a scripted expert."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import gymnasium
import numpy as np
from gymnasium.envs.registration import load_env_creator

from worldmodel_env.errors import UserError
from worldmodel_env.worlds import WORLDS

type Controller = Callable[[], np.ndarray]
"""Returns the next action. It reads the simulator's state, so it takes no observation."""


@dataclass(frozen=True, kw_only=True)
class PolicyMixture:
    """The probabilities and noise levels of a world's data collection policies."""

    noisy_probability: float = 0.2
    """Probability that an episode of the "mixed" policy is "noisy" rather than "blind"."""

    noise_range: tuple[float, float] = (0.1, 0.8)
    """Range of the per-episode noise level of the "noisy" and "decoy" policies."""

    blind_probabilities: tuple[float, float, float] = (0.3, 0.67, 0.03)
    """Probabilities that an episode of the "blind" policy is "decoy", "probing" and "random"."""

    steps_per_decoy: int = 10
    """Number of steps after which the "decoy" policy samples a new goal."""

    steps_per_probe: int = 4
    """Number of steps after which the "probing" policy samples a new controller."""


@runtime_checkable
class ScriptedExpert(Protocol):
    """A simulator that solves its task from its ground-truth state."""

    policy_mixture: PolicyMixture

    def compute_expert_action(self, goal: Any = None) -> np.ndarray:
        """Return the expert's action for `goal`, a result of `sample_decoy_goal`, or for the task."""

    def sample_decoy_goal(self, rng: np.random.Generator) -> Any:
        """Sample a goal that is independent of the task's goal."""

    def sample_probe(self, rng: np.random.Generator) -> Controller:
        """Sample a controller that explores contacts, independently of the task's goal."""


def get_expert(env: gymnasium.Env[Any, Any]) -> ScriptedExpert:
    """Return the unwrapped `env`, or raise UserError if it has no scripted expert."""
    if not isinstance(env.unwrapped, ScriptedExpert):
        raise UserError(
            f"{env.unwrapped} has no scripted expert. "
            "Use the policy wandering or random, or pass a policy function from Python."
        )
    return env.unwrapped


def has_builtin_expert(env_id: str | None) -> bool:
    """Return whether `env_id` is the Pixels-* id of a built-in world that has a scripted expert."""
    for world in WORLDS.values():
        if world.pixels_id == env_id:
            return isinstance(load_env_creator(world.entry_point), ScriptedExpert)
    return False
