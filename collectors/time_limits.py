"""Replaces all time limits of a real env with a single one."""

import sys
from collections.abc import Callable
from contextlib import closing
from typing import Any, SupportsFloat

import gymnasium

from worldmodel_env.envs.time_limit import NO_TIME_LIMIT
from worldmodel_env.errors import UserError
from worldmodel_env.observations import is_instance_of, list_wrapper_chain
from worldmodel_env.worlds import DEFAULT_TIME_LIMIT

NUM_PROBE_EPISODES = 3
"""Number of random episodes that test whether an env always truncates at the same step."""


class EpisodeLimit(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Truncates episodes after `time_limit` steps, in place of any `TimeLimit` inside `env`.

    As in `TimeLimit`, the attribute `_max_episode_steps` holds the limit. It is None without a limit.

    Args:
        env: The env to limit. Its inner limits are disabled in place.
        time_limit: The limit, in steps. None keeps the env's limit, or else uses DEFAULT_TIME_LIMIT.
            NO_TIME_LIMIT removes it.
        make_probe_env: Creates another instance of `env`. If given, `step` raises UserError when
            the env's code enforces a limit that is shorter than `time_limit`.
    """

    def __init__(
        self,
        env: gymnasium.Env[Any, Any],
        time_limit: int | None,
        make_probe_env: Callable[[], gymnasium.Env[Any, Any]] | None = None,
    ) -> None:
        super().__init__(env)
        if time_limit is None:
            time_limit = _get_declared_limit(env)
        else:
            _disable_time_limit_wrappers(env)
        _disable_robosuite_horizon(env)
        self._max_episode_steps = None if time_limit == NO_TIME_LIMIT else time_limit
        self._elapsed_steps = 0
        self._make_probe_env = make_probe_env

    @property
    def spec(self) -> Any:  # type: ignore[override]
        """The inner env's spec."""
        return self.env.spec

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Reset the env and the step counter."""
        self._elapsed_steps = 0
        return super().reset(seed=seed, options=options)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        """Step the env, and truncate the episode at the time limit."""
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._elapsed_steps += 1
        if self._max_episode_steps is not None:
            if self._elapsed_steps >= self._max_episode_steps:
                truncated = True
            elif truncated and not terminated:
                self._check_early_truncation()
        return observation, reward, terminated, truncated, info

    def _check_early_truncation(self) -> None:
        """Reject a shorter inner limit, but accept state-dependent truncation, such as out of bounds."""
        if self._make_probe_env is None:
            return
        max_steps = self._elapsed_steps + 1
        with closing(EpisodeLimit(self._make_probe_env(), NO_TIME_LIMIT)) as env:
            lengths = {_measure_episode_length(env, seed, max_steps) for seed in range(NUM_PROBE_EPISODES)}
        lengths.discard(None)
        if lengths == {self._elapsed_steps}:
            raise UserError(
                f"The time limit is {self._max_episode_steps} steps, but {self.unwrapped} truncates episodes "
                f"after {self._elapsed_steps}. Increase the env's limit with its keyword argument (--kwargs), "
                f"or pass steps={self._elapsed_steps} or fewer."
            )
        self._make_probe_env = None


def _measure_episode_length(env: gymnasium.Env[Any, Any], seed: int, max_steps: int) -> int | None:
    """Return the length of a random episode, at most `max_steps`, or None if it terminates."""
    env.reset(seed=seed)
    env.action_space.seed(seed)
    for num_steps in range(1, max_steps):
        _, _, terminated, truncated, _ = env.step(env.action_space.sample())
        if terminated:
            return None
        if truncated:
            return num_steps
    return max_steps


def _get_declared_limit(env: gymnasium.Env[Any, Any]) -> int:
    limits = [getattr(layer, "_max_episode_steps", None) for layer in list_wrapper_chain(env)]
    simulator: Any = env.unwrapped
    if is_instance_of(simulator, "minigrid", "MiniGridEnv"):
        limits.append(simulator.max_steps)
    if is_instance_of(simulator, "robosuite", "MujocoEnv") and not simulator.ignore_done:
        limits.append(simulator.horizon)
    finite_limits = [int(limit) for limit in limits if limit and 0 < limit < sys.maxsize]
    return min(finite_limits, default=DEFAULT_TIME_LIMIT)


def _disable_time_limit_wrappers(env: gymnasium.Env[Any, Any]) -> None:
    for layer in list_wrapper_chain(env):
        if isinstance(layer, gymnasium.wrappers.TimeLimit | EpisodeLimit):
            layer._max_episode_steps = sys.maxsize


def _disable_robosuite_horizon(env: gymnasium.Env[Any, Any]) -> None:
    """Keep robosuite from reporting its horizon as termination, which a model would learn."""
    simulator: Any = env.unwrapped
    if is_instance_of(simulator, "robosuite", "MujocoEnv"):
        simulator.ignore_done = True
