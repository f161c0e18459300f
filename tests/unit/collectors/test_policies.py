from collections import Counter

import numpy as np
import pytest
from gymnasium import spaces

from collectors.policies import NOISE_CORRELATION, POLICIES, add_action_noise, resolve_policy
from support.collection_envs import ExpertPointEnv, NoiseEnv
from worldmodel_env.errors import UserError


def sample_actions(env, policy_name, seed, num_steps=12):
    observation, _ = env.reset(seed=0)
    behavior = POLICIES[policy_name](env, seed)
    return np.array([behavior.act(observation) for _ in range(num_steps)])


@pytest.mark.parametrize("policy_name", [name for name in POLICIES if name != "scripted"])
def test_seed_alone_determines_the_actions(policy_name):
    env = ExpertPointEnv()
    actions = sample_actions(env, policy_name, seed=1)
    other_actions = sample_actions(env, policy_name, seed=2)
    assert not np.array_equal(other_actions, actions)
    np.testing.assert_array_equal(sample_actions(env, policy_name, seed=1), actions)


@pytest.mark.parametrize("policy_name", POLICIES)
def test_policy_does_not_advance_the_rngs_of_the_env(policy_name):
    def sample_from_env(env):
        return [env.np_random.random(), *env.action_space.sample()]

    reference_env = ExpertPointEnv()
    reference_env.action_space.seed(0)
    reference_env.reset(seed=0)
    env = ExpertPointEnv()
    env.action_space.seed(0)
    sample_actions(env, policy_name, seed=0)
    assert sample_from_env(env) == sample_from_env(reference_env)


def test_decoy_goal_is_resampled_periodically_and_independent_of_the_initial_state():
    env = ExpertPointEnv()
    sample_actions(env, "decoy", seed=0, num_steps=7)
    assert len(env.decoy_goals) == 3
    assert not np.allclose(env.decoy_goals[0], env.position)


def test_mixed_policy_follows_the_mixture_probabilities():
    env = ExpertPointEnv()
    num_episodes = 600
    counts = Counter(POLICIES["mixed"](env, seed).name for seed in range(num_episodes))
    frequencies = {name: count / num_episodes for name, count in counts.items()}
    assert frequencies == pytest.approx({"noisy": 0.25, "decoy": 0.45, "probing": 0.3}, abs=0.06)


@pytest.mark.parametrize("policy_name", ["mixed", "blind"])
def test_policy_falls_back_to_wandering_without_an_expert(policy_name):
    assert POLICIES[policy_name](NoiseEnv(), 0).name == "wandering"


@pytest.mark.parametrize("policy_name", ["scripted", "noisy", "decoy", "probing"])
def test_expert_policy_rejects_an_env_without_an_expert(policy_name):
    with pytest.raises(UserError, match="no scripted expert"):
        POLICIES[policy_name](NoiseEnv(), 0)


def test_continuous_noise_has_the_requested_scale_and_autocorrelation():
    env = NoiseEnv(spaces.Box(-10, 10, (1,)))
    select_action = add_action_noise(lambda _: np.zeros(1), env, 0, (0.1, 0.1))
    noise = np.ravel([select_action({}) for _ in range(3000)])
    assert noise.std() == pytest.approx(1.0, rel=0.08)
    assert np.corrcoef(noise[:-1], noise[1:])[0, 1] == pytest.approx(NOISE_CORRELATION, abs=0.05)


def test_discrete_noise_is_epsilon_greedy():
    select_action = add_action_noise(lambda _: 0, NoiseEnv(spaces.Discrete(4)), 0, (0.4, 0.4))
    frequencies = np.bincount([select_action({}) for _ in range(3000)]) / 3000
    np.testing.assert_allclose(frequencies, [0.7, 0.1, 0.1, 0.1], atol=0.03)


def test_unknown_policy_name_is_rejected_with_the_choices():
    with pytest.raises(UserError, match=r"'greedy'.*mixed, scripted"):
        resolve_policy("greedy")
