"""Data collection policies.

Most are suboptimal by design, because a model must learn from failures as well as successes. Each
`Policy` takes an env that was just reset and the episode's seed, which determines all its samples.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import gymnasium
import numpy as np

from collectors.experts import Controller, ScriptedExpert, get_expert
from collectors.seeding import create_rng
from worldmodel_env.errors import UserError
from worldmodel_env.spaces import ActionSpec

Observation = dict[str, np.ndarray]
"""Has the key "pixels", shape (size, size, 3), and optionally "proprio", shape (proprio_dim,)."""

ActionFunction = Callable[[Observation], Any]
"""Maps an observation to an action."""


@dataclass(frozen=True)
class Behavior:
    """A policy's instance for one episode."""

    name: str
    """The policy name that is stored in the episode's header."""

    act: ActionFunction
    """Is called once per step, and may keep state between calls."""


Policy = Callable[[gymnasium.Env[Any, Any], int], Behavior]
"""Creates an episode's `Behavior` from the env, after its reset, and the episode's seed."""

NOISE_CORRELATION = 0.6
"""Correlation between the action noise of consecutive steps."""

PROBE_NOISE_RANGE = (0.03, 0.3)
MEAN_HOLD_STEPS = (1, 2, 4, 8, 16)
INTERPOLATION_RATES = (1.0, 0.25)


def create_scripted_behavior(env: gymnasium.Env[Any, Any], seed: int) -> Behavior:
    """Follow the scripted expert, without noise."""
    expert = get_expert(env)
    return Behavior("scripted", lambda _: expert.compute_expert_action())


def create_random_behavior(env: gymnasium.Env[Any, Any], seed: int) -> Behavior:
    """Sample independent, uniform actions."""
    sample_action = _create_uniform_sampler(env, seed)
    return Behavior("random", lambda _: sample_action())


def create_wandering_behavior(env: gymnasium.Env[Any, Any], seed: int) -> Behavior:
    """Hold each uniform action for a random number of steps.

    Independent actions cancel out, so they explore only the neighborhood of the initial state.
    """
    action_spec = ActionSpec.from_space(env.action_space)
    rng = create_rng(seed, "wandering")
    sample_action = _create_uniform_sampler(env, seed)
    resample_probability = 1 / rng.choice(MEAN_HOLD_STEPS)
    interpolation_rate = 1.0 if action_spec.is_discrete else rng.choice(INTERPOLATION_RATES)
    target_action = sample_action()
    action = target_action

    def select_action(observation: Observation) -> np.ndarray:
        nonlocal target_action, action
        if rng.random() < resample_probability:
            target_action = sample_action()
        action = (1 - interpolation_rate) * action + interpolation_rate * target_action
        return action_spec.validate(action)

    return Behavior("wandering", select_action)


def create_noisy_behavior(env: gymnasium.Env[Any, Any], seed: int) -> Behavior:
    """Follow the scripted expert, with action noise."""
    expert = get_expert(env)
    noise_range = expert.policy_mixture.noise_range
    return Behavior("noisy", add_action_noise(lambda _: expert.compute_expert_action(), env, seed, noise_range))


def create_decoy_behavior(env: gymnasium.Env[Any, Any], seed: int) -> Behavior:
    """Follow the scripted expert toward random goals, with action noise."""
    expert = get_expert(env)
    mixture = expert.policy_mixture
    rng = create_rng(seed, "decoy")

    def sample_controller() -> Controller:
        return partial(expert.compute_expert_action, expert.sample_decoy_goal(rng))

    actions = _generate_actions(sample_controller, mixture.steps_per_decoy)
    return Behavior("decoy", add_action_noise(lambda _: next(actions), env, seed, mixture.noise_range))


def create_probing_behavior(env: gymnasium.Env[Any, Any], seed: int) -> Behavior:
    """Touch objects and narrowly miss them, so that a model learns that motion requires contact."""
    expert = get_expert(env)
    sample_controller = partial(expert.sample_probe, create_rng(seed, "probing"))
    actions = _generate_actions(sample_controller, expert.policy_mixture.steps_per_probe)
    return Behavior("probing", add_action_noise(lambda _: next(actions), env, seed, PROBE_NOISE_RANGE))


def create_blind_behavior(env: gymnasium.Env[Any, Any], seed: int) -> Behavior:
    """Sample a goal-independent policy: decoy, probing or random, or wandering without an expert."""
    if not isinstance(env.unwrapped, ScriptedExpert):
        return create_wandering_behavior(env, seed)
    policy_names = ("decoy", "probing", "random")
    probabilities = env.unwrapped.policy_mixture.blind_probabilities
    policy_index = create_rng(seed, "blind").choice(len(policy_names), p=probabilities)
    return POLICIES[policy_names[policy_index]](env, seed)


def create_mixed_behavior(env: gymnasium.Env[Any, Any], seed: int) -> Behavior:
    """Sample the noisy or the blind policy. Without an expert, it is always the blind policy."""
    if isinstance(env.unwrapped, ScriptedExpert):
        noisy_probability = env.unwrapped.policy_mixture.noisy_probability
        if create_rng(seed, "mixed").random() < noisy_probability:
            return create_noisy_behavior(env, seed)
    return create_blind_behavior(env, seed)


POLICIES: dict[str, Policy] = {
    "mixed": create_mixed_behavior,
    "scripted": create_scripted_behavior,
    "noisy": create_noisy_behavior,
    "blind": create_blind_behavior,
    "decoy": create_decoy_behavior,
    "probing": create_probing_behavior,
    "wandering": create_wandering_behavior,
    "random": create_random_behavior,
}


def resolve_policy(policy: Any) -> Policy:
    """Convert the `policy` argument of a command to a `Policy`.

    Args:
        policy: A key of POLICIES, a function from an observation to an action, or a Stable-Baselines3
            agent. A function or an agent receives the env's original observation.
    """
    if hasattr(policy, "predict"):
        # An agent may hold an env or a logger, which cannot be sent to a worker process.
        network = getattr(policy, "policy", policy)
        return resolve_policy(lambda observation: network.predict(observation, deterministic=True)[0])
    if callable(policy):
        return lambda env, seed: Behavior("own", lambda _: policy(env.get_wrapper_attr("raw_observation")))
    if policy not in POLICIES:
        raise UserError(f"There is no policy {policy!r}. Choose one of {', '.join(POLICIES)}.")
    return POLICIES[policy]


def add_action_noise(
    select_action: ActionFunction, env: gymnasium.Env[Any, Any], seed: int, noise_range: tuple[float, float]
) -> ActionFunction:
    """Add exploration noise to an action function, for one episode.

    Args:
        select_action: The function without noise.
        env: Provides the action space.
        seed: The episode's seed.
        noise_range: Bounds of the noise level, which is sampled uniformly once. For a Box, the level
            is the standard deviation of AR(1) Gaussian noise, relative to half the action range. For
            a discrete space, it is the probability of a uniform action (epsilon-greedy).
    """
    action_spec = ActionSpec.from_space(env.action_space)
    rng = create_rng(seed, "noise")
    noise_level = rng.uniform(*noise_range)
    if action_spec.is_discrete:
        sample_action = _create_uniform_sampler(env, seed)
        return lambda observation: sample_action() if rng.random() < noise_level else select_action(observation)

    action_range = np.subtract(action_spec.high, action_spec.low).reshape(action_spec.shape)
    noise_std = noise_level * action_range / 2
    innovation_std = np.sqrt(1 - NOISE_CORRELATION**2)  # Keeps the variance of `noise` at 1.
    noise = rng.normal(size=action_spec.shape)

    def select_noisy_action(observation: Observation) -> np.ndarray:
        nonlocal noise
        noise = NOISE_CORRELATION * noise + innovation_std * rng.normal(size=action_spec.shape)
        return action_spec.validate(select_action(observation) + noise_std * noise)

    return select_noisy_action


def _create_uniform_sampler(env: gymnasium.Env[Any, Any], seed: int) -> Callable[[], Any]:
    """Sample from a copy of the action space, so that the RNG of the env's space is unchanged."""
    action_space = ActionSpec.from_space(env.action_space).to_space()
    action_space.seed(int(create_rng(seed, "random").integers(2**31)))
    return action_space.sample


def _generate_actions(sample_controller: Callable[[], Controller], steps_per_controller: int) -> Iterator[np.ndarray]:
    while True:
        controller = sample_controller()
        for _ in range(steps_per_controller):
            yield controller()
