"""Resuming never reuses or mixes the episodes of a changed env or policy."""

import random
from unittest import mock

import numpy as np
import pytest
import torch
from stable_baselines3 import PPO

import worldmodel
from collectors import verification
from collectors.env_factory import EnvFactory
from collectors.policies import resolve_policy
from collectors.recording import record_steps
from support.collection_envs import DotEnv
from worldmodel_env import Episodes
from worldmodel_env.episodes import store


def move_right(_):
    return np.float32([1])


def collect_episodes(directory, num_episodes=2, policy=move_right, seed=0, steps=6, **env_kwargs):
    """Record episodes of a DotEnv, and return the number of new ones."""
    result = worldmodel.collect(
        lambda: DotEnv(**env_kwargs), directory, num_episodes, policy, steps, seed=seed, workers=1
    )
    return result["newly_recorded"]


def remove_fingerprints(directory):
    episodes = Episodes(directory)
    for path, episode in zip(episodes.paths, episodes, strict=True):
        store.write_episode(episode, path)


NOISE_SOURCES = [None, "global", "rendering", "dynamics", "constructor"]


@pytest.mark.parametrize("noise", NOISE_SOURCES)
@pytest.mark.parametrize("seed", [0, 100])
def test_changed_env_is_rejected_and_unchanged_env_resumes(tmp_path, seed, noise):
    collect_episodes(tmp_path, noise=noise)
    for change in ({"reward_scale": -1}, {"speed": 3}, {"color": 90}, {"goal": 25}, {"steps": 5}, {"steps": 7}):
        with pytest.raises(ValueError, match=rf"{tmp_path.name}.*new directory"):
            collect_episodes(tmp_path, 3, seed=seed, noise=noise, **change)
    assert len(Episodes(tmp_path)) == 2
    assert collect_episodes(tmp_path, 3, seed=seed, noise=noise) == (1 if seed == 0 else 3)


def test_edited_method_of_nondeterministic_env_is_rejected(tmp_path, monkeypatch):
    collect_episodes(tmp_path, noise="dynamics")
    monkeypatch.setattr(DotEnv, "render", lambda self: np.full((64, 64, 3), self.x, np.uint8))
    with pytest.raises(ValueError, match=r"not reproducible.*code or parameters have changed"):
        collect_episodes(tmp_path, noise="dynamics")


def test_change_that_affects_one_episode_is_rejected(tmp_path):
    collect_episodes(tmp_path, 20, "random")
    second_largest, largest = sorted(episode.rewards.max() for episode in Episodes(tmp_path))[-2:]
    with pytest.raises(ValueError, match="env has changed"):
        collect_episodes(tmp_path, 20, "random", goal=(second_largest + largest) / 2)


@pytest.mark.parametrize("noise", [None, "rendering"])
def test_episodes_without_fingerprints_are_verified_by_replay(tmp_path, noise):
    collect_episodes(tmp_path, noise=noise)
    remove_fingerprints(tmp_path)
    with pytest.raises(ValueError, match="other rewards"):
        collect_episodes(tmp_path, noise=noise, reward_scale=2)
    assert collect_episodes(tmp_path, 3, noise=noise) == 1


def test_nondeterministic_episodes_without_fingerprints_are_rejected(tmp_path):
    collect_episodes(tmp_path, noise="dynamics")
    remove_fingerprints(tmp_path)
    with pytest.raises(ValueError, match="no fingerprint"):
        collect_episodes(tmp_path, noise="dynamics")


def create_policy(kind, scale):
    generator = np.random.default_rng()
    state = {"num_calls": 0}

    def alternate_actions(_):
        state["num_calls"] += 1
        return scale * np.sin([state["num_calls"]])

    return {
        "constant": lambda _: np.float32([scale]),
        "global": lambda _: scale * np.float32([np.random.rand() * random.random() * float(torch.rand(()))]),
        "unseeded": lambda _: scale * generator.random(1),
        "stateful": alternate_actions,
    }[kind]


@pytest.mark.parametrize("noise", [None, "global", "dynamics"])
@pytest.mark.parametrize("kind", ["constant", "global", "unseeded", "stateful"])
def test_changed_policy_is_rejected_only_for_the_same_seeds(tmp_path, kind, noise):
    policy = create_policy(kind, 1)
    collect_episodes(tmp_path, policy=policy, noise=noise)
    with pytest.raises(ValueError, match=r"policy.*changed"):
        collect_episodes(tmp_path, 3, create_policy(kind, 0.5), noise=noise)
    assert collect_episodes(tmp_path, 3, create_policy(kind, 1), noise=noise) == 1
    assert collect_episodes(tmp_path, 4, policy, noise=noise) == 1
    assert collect_episodes(tmp_path, 2, create_policy(kind, 0.5), seed=10, noise=noise) == 2


def test_other_sb3_agent_is_rejected(tmp_path):
    agent = PPO("MlpPolicy", DotEnv(), seed=0, device="cpu")
    other_agent = PPO("MlpPolicy", DotEnv(), seed=1, device="cpu")
    collect_episodes(tmp_path, policy=agent)
    with pytest.raises(ValueError, match="policy has changed"):
        collect_episodes(tmp_path, policy=other_agent)
    assert collect_episodes(tmp_path, 3, agent) == 1


def test_global_generators_are_seeded_per_episode_and_restored(tmp_path):
    def seed_generators(seed):
        random.seed(seed)
        np.random.seed(seed)
        torch.manual_seed(seed)

    policy = create_policy("global", 1)
    for seed in (1, 2):
        seed_generators(seed)
        expected = policy(None)
        seed_generators(seed)
        collect_episodes(tmp_path / str(seed), policy=policy, noise="global")
        assert policy(None) == expected
    episodes = Episodes(tmp_path / "1")
    assert episodes.read_headers() == Episodes(tmp_path / "2").read_headers()
    assert len(np.unique([episode.actions for episode in episodes])) == 12


def test_verification_does_not_advance_stateful_policy(tmp_path):
    observations = []

    def select_action(observation):
        observations.append(observation)
        return np.float32([1])

    collect_episodes(tmp_path, policy=select_action)
    collect_episodes(tmp_path, 3, select_action)
    assert len(observations) == 3 * 6


def test_record_steps_does_not_replay_new_episodes(tmp_path):
    make_env = EnvFactory.from_name(lambda: DotEnv(noise="dynamics"), steps=2)
    with mock.patch.object(verification, "run_episode") as run_episode:
        assert record_steps(make_env, resolve_policy(move_right), range(50), 20, tmp_path, 1) == 10
    run_episode.assert_not_called()


def test_unchanged_source_replays_at_most_three_episodes(tmp_path):
    collect_episodes(tmp_path, 12)
    with mock.patch.object(verification, "run_episode", wraps=verification.run_episode) as run_episode:
        collect_episodes(tmp_path, 12)
    assert run_episode.call_count in (1, 2, 3)


def test_common_source_has_largest_time_limit(tmp_path):
    for seed, steps in enumerate((3, 6, 4)):
        collect_episodes(tmp_path / str(seed), 1, seed=seed, steps=steps)
        store.get_episode_path(tmp_path / str(seed), seed).rename(store.get_episode_path(tmp_path, seed))
    assert Episodes(tmp_path).get_common_source().time_limit == 6
