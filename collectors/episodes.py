"""Runs one seeded episode in a real env."""

import time
from collections import defaultdict
from typing import Any, NamedTuple, SupportsFloat

import gymnasium
import numpy as np

from collectors.env_factory import serialize_env_kwargs
from collectors.policies import Observation, Policy
from collectors.seeding import GlobalRandomStream
from worldmodel_env.episodes import Episode, Source
from worldmodel_env.episodes.episode import MAX_EPISODE_STEPS
from worldmodel_env.errors import UserError
from worldmodel_env.spaces import ActionSpec
from worldmodel_env.worlds import BUILTIN_ENV_IDS


class Rollout(NamedTuple):
    """An episode, and the policy's outputs during it."""

    episode: Episode

    policy_actions: np.ndarray | None
    """The actions that the policy selected, shape (steps, *action_shape). None without a policy."""

    policy_seconds: float = 0.0
    """Total time in which the policy selected them."""


def describe_source(env: gymnasium.Env[Any, Any]) -> Source:
    """Describe an env with Dict(pixels, proprio) observations, for the header of its episodes."""
    spec = env.unwrapped.spec
    env_id = None if spec is None else spec.id
    kwargs = {} if spec is None else spec.kwargs
    is_builtin = env_id in BUILTIN_ENV_IDS
    # These keywords affect only rendering, not the task.
    ignored_keys = ("render_mode", "masks", "size") if is_builtin else ("render_mode",)
    task_kwargs = {key: value for key, value in kwargs.items() if key not in ignored_keys}
    camera, proprio = env.get_wrapper_attr("selected_keys")
    return Source(
        env_id=env_id,
        env_kwargs=serialize_env_kwargs(task_kwargs),
        actions=ActionSpec.from_space(env.action_space),
        objects=env.get_wrapper_attr("object_names") if is_builtin else (),
        fps=(env.metadata or {}).get("render_fps") or Source.fps,
        camera=camera,
        proprio=proprio,
        time_limit=env.get_wrapper_attr("_max_episode_steps"),
    )


def run_episode(
    env: gymnasium.Env[Any, Any], policy: Policy | None, seed: int, actions: np.ndarray | None = None
) -> Rollout:
    """Run an episode, with the global RNGs seeded from `seed` and restored afterward.

    Args:
        env: An env with Dict(pixels, proprio) observations.
        policy: Is queried at every step. May be None if `actions` is given.
        seed: The episode's seed.
        actions: Shape (steps, *action_shape). If given, the env receives these instead of the
            policy's actions, and the episode ends after the last one at the latest.

    Raises:
        UserError: If the policy's episode does not end within MAX_EPISODE_STEPS steps.
    """
    action_spec = ActionSpec.from_space(env.action_space)
    max_steps = MAX_EPISODE_STEPS if actions is None else len(actions)
    policy_stream = GlobalRandomStream(seed, "policy")
    buffer = _EpisodeBuffer()
    policy_actions: list[np.ndarray] = []
    policy_seconds = 0.0

    with GlobalRandomStream(seed, "env").activate():
        observation, info = env.reset(seed=seed)
        buffer.add_observation(observation, info)
        with policy_stream.activate():
            behavior = None if policy is None else policy(env, seed)
        for step_index in range(max_steps):
            if behavior is not None:
                with policy_stream.activate():
                    start_time = time.perf_counter()
                    policy_actions.append(action_spec.validate(behavior.act(observation)))
                    policy_seconds += time.perf_counter() - start_time
            action = policy_actions[-1] if actions is None else np.array(actions[step_index])
            # The env may modify its argument, and expects a scalar in place of a 0-d array.
            observation, reward, terminated, truncated, info = env.step(action.copy()[()])
            buffer.add_observation(observation, info)
            buffer.add_transition(action, reward, terminated, truncated, info)
            if terminated or truncated:
                break

    if actions is None and not (terminated or truncated):
        raise UserError(
            f"The episode with seed {seed} is over {MAX_EPISODE_STEPS} steps long. Set a time limit with --steps."
        )
    episode = Episode(
        **buffer.stack_arrays(last_info=info),
        seed=seed,
        policy=None if behavior is None else behavior.name,
        source=describe_source(env),
    )
    return Rollout(episode, np.stack(policy_actions) if policy_actions else None, policy_seconds)


class _EpisodeBuffer:
    """Accumulates copies of the per-step values, under the names of the fields of `Episode`."""

    def __init__(self) -> None:
        self._columns: dict[str, list[np.ndarray]] = defaultdict(list)

    def add_observation(self, observation: Observation, info: dict[str, Any]) -> None:
        self._append_values(
            frames=observation["pixels"],
            proprio=observation.get("proprio"),
            masks=info.get("masks"),
            pictured=info.get("pictured", True),
        )

    def add_transition(
        self, action: np.ndarray, reward: SupportsFloat, terminated: bool, truncated: bool, info: dict[str, Any]
    ) -> None:
        self._append_values(
            actions=action,
            rewards=np.float32(float(reward)),
            success=bool(info.get("is_success", False)),
            terminated=bool(terminated),
            truncated=bool(truncated),
        )

    def stack_arrays(self, last_info: dict[str, Any]) -> dict[str, Any]:
        """Stack each column over time, and omit the optional columns that hold no information."""
        arrays = {name: np.stack(values) for name, values in self._columns.items()}
        if "is_success" not in last_info and not arrays["success"].any():
            del arrays["success"]
        if arrays["pictured"].all():
            del arrays["pictured"]
        return arrays

    def _append_values(self, **values: Any) -> None:
        for name, value in values.items():
            if value is not None:
                self._columns[name].append(np.array(value))
