"""Builds monitored Stable-Baselines3 vector envs."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, SupportsFloat

import gymnasium
from gymnasium.envs.registration import EnvSpec, _find_spec
from stable_baselines3.common import env_util
from stable_baselines3.common.vec_env import VecEnv

from worldmodel_env.errors import UserError
from worldmodel_env.model import DEFAULT_UNCERTAINTY_PENALTY
from worldmodel_env.sb3.actions import own_actions, to_sb3_space
from worldmodel_env.sb3.vec_env import ImaginedVecEnv, TaskReturnMonitor
from worldmodel_env.spaces import ActionSpec

type Env = gymnasium.Env[Any, Any]

PENALIZED_REWARD_KEY = "penalized_reward"


def make_vec_env(
    env_id: str | Callable[..., Env],
    n_envs: int = 1,
    seed: int | None = None,
    start_index: int = 0,
    monitor_dir: str | Path | None = None,
    wrapper_class: Callable[..., Env] | None = None,
    env_kwargs: dict[str, Any] | None = None,
    vec_env_cls: Any = None,
    vec_env_kwargs: dict[str, Any] | None = None,
    monitor_kwargs: dict[str, Any] | None = None,
    wrapper_kwargs: dict[str, Any] | None = None,
    **settings: Any,
) -> VecEnv:
    """Create a monitored VecEnv, with the arguments of `stable_baselines3.common.env_util.make_vec_env`.

    Imagined envs return the reward with the uncertainty penalty (`doubt_penalty=1.0`), and their episode statistics
    report the task return. They step in one forward pass, unless an argument needs separate env objects.

    Args:
        env_id: A Gymnasium id, or a function that builds an env.
        n_envs: Number of envs.
        seed: Seed of the first env. The others count up from it.
        start_index: Rank of the first env, which names its monitor file.
        monitor_dir: Directory for the monitor files.
        wrapper_class: Wrapper of each env. It needs separate env objects.
        env_kwargs: Keyword arguments of `gymnasium.make`.
        vec_env_cls: DummyVecEnv or SubprocVecEnv. It needs separate env objects.
        vec_env_kwargs: Keyword arguments of `vec_env_cls`.
        monitor_kwargs: Keyword arguments of `Monitor`. All but `info_keywords` need separate env objects.
        wrapper_kwargs: Keyword arguments of `wrapper_class`.
        **settings: Further keyword arguments of `gymnasium.make`.
    """
    env_kwargs = env_kwargs or {}
    monitor_kwargs = monitor_kwargs or {}
    if duplicates := sorted(env_kwargs.keys() & settings.keys()):
        raise UserError(f"{duplicates} are passed both in env_kwargs and as keywords. Pass each once.")
    if wrapper_kwargs and wrapper_class is None:
        raise UserError(f"wrapper_kwargs={wrapper_kwargs} has no effect without wrapper_class. Pass that too.")
    settings = env_kwargs | settings
    env_source = _find_spec(env_id) if isinstance(env_id, str) else env_id
    is_imagined = _has_entry_point_of(env_source, "Imagined-v0")
    if is_imagined:
        settings.setdefault("doubt_penalty", DEFAULT_UNCERTAINTY_PENALTY)
    if is_imagined or _has_entry_point_of(env_source, "Real-v0"):
        settings.setdefault("render_mode", "rgb_array")
    needs_env_objects = wrapper_class or vec_env_cls or vec_env_kwargs or monitor_kwargs.keys() - {"info_keywords"}
    if isinstance(env_source, EnvSpec) and is_imagined and not needs_env_objects:
        envs = ImaginedVecEnv(env_source, n_envs, **settings)
        envs.seed(seed)
        envs.action_space.seed(None if seed is None else seed + start_index)
        monitor_path = None if monitor_dir is None else str(Path(monitor_dir, str(start_index)))
        return TaskReturnMonitor(envs, monitor_path, **monitor_kwargs)
    return env_util.make_vec_env(
        partial(_make_env, env_source, settings, is_imagined),
        n_envs,
        seed,
        start_index,
        None if monitor_dir is None else str(monitor_dir),
        partial(_wrap_monitored_env, is_imagined, wrapper_class, wrapper_kwargs or {}),
        vec_env_cls=vec_env_cls,
        vec_env_kwargs=vec_env_kwargs,
        monitor_kwargs=monitor_kwargs,
    )


class SelectReward(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Returns `info[key]` as the reward. The innermost of these wrappers keeps the env's reward in `info`."""

    def __init__(self, env: Env, key: str) -> None:
        super().__init__(env)
        self._key = key

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        """Step the env, and return the selected `info` entry as the reward."""
        observation, reward, terminated, truncated, info = self.env.step(action)
        info.setdefault(PENALIZED_REWARD_KEY, reward)
        return observation, info[self._key], terminated, truncated, info


def _has_entry_point_of(env_source: EnvSpec | Callable[..., Env], env_id: str) -> bool:
    if not isinstance(env_source, EnvSpec) or env_id not in gymnasium.registry:
        return False
    return env_source.entry_point == gymnasium.spec(env_id).entry_point


def _make_env(env_source: EnvSpec | Callable[..., Env], settings: dict[str, Any], is_imagined: bool) -> Env:
    env = gymnasium.make(env_source, **settings) if isinstance(env_source, EnvSpec) else env_source(**settings)
    spec = ActionSpec.from_space(env.action_space)
    if _has_entry_point_of(env_source, "Real-v0"):
        model_spec = env.get_wrapper_attr("model").card.actions
        if spec.is_discrete and model_spec.low != spec.low:
            # SB3 counts from the lowest action, which must be the same one in both twins.
            spec = ActionSpec(spec.shape, model_spec.low, spec.high, spec.kind)
    env = gymnasium.wrappers.TransformAction(env, partial(own_actions, spec), to_sb3_space(spec))
    return SelectReward(env, "task_reward") if is_imagined else env


def _wrap_monitored_env(
    is_imagined: bool, wrapper_class: Callable[..., Env] | None, wrapper_kwargs: dict[str, Any], env: Env
) -> Env:
    if is_imagined:
        env = SelectReward(env, PENALIZED_REWARD_KEY)
    return env if wrapper_class is None else wrapper_class(env, **wrapper_kwargs)
