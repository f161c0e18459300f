"""Recording with `collect`: resuming, workers, user envs and policies, and faults."""

import os
import shutil
import signal
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers import TimeLimit
from stable_baselines3 import PPO

import worldmodel
from support.collection_envs import FaultyCorridor
from worldmodel_env import Episodes
from worldmodel_env.episodes.store import compute_digest


def test_collect_resumes_and_does_not_depend_on_the_number_of_workers(push_episodes, tmp_path):
    shutil.copy(push_episodes.paths[1], tmp_path)
    (tmp_path / ".half-written.h5").write_bytes(b"\x89HDF")
    result = worldmodel.collect("causalworld-push", tmp_path, episodes=4, masks=True, seed=900_000, workers=2)
    assert result["episodes"] == 4
    assert result["newly_recorded"] == 3
    assert Episodes(tmp_path).read_headers() == push_episodes.read_headers()[:4]


@pytest.mark.parametrize("change", [{"env": "Corridor-v0"}, {"policy": "scripted"}, {"steps": 40}])
def test_directory_is_not_resumed_with_other_settings(push_episodes, change):
    arguments = {"env": "causalworld-push"} | change
    with pytest.raises(ValueError, match="new directory"):
        worldmodel.collect(**arguments, out=push_episodes.directory, episodes=2, seed=900_000)


@pytest.mark.parametrize(
    "corrupt_contents",
    [lambda contents: contents[:-500], lambda contents: contents[:30_000] + b"oops" + contents[30_004:]],
    ids=["truncated", "overwritten"],
)
def test_inspect_names_a_corrupt_episode(push_episodes, tmp_path, corrupt_contents):
    (tmp_path / "bad.h5").write_bytes(corrupt_contents(push_episodes.paths[0].read_bytes()))
    with pytest.raises(ValueError, match=r"bad\.h5 cannot be read"):
        worldmodel.inspect(tmp_path)


def test_user_env_and_policy_are_recorded(tmp_path):
    worldmodel.collect(lambda: gymnasium.make("Corridor-v0"), tmp_path, episodes=2, policy=lambda _: 2, workers=1)
    episodes = Episodes(tmp_path)
    assert len(episodes) == 2
    for episode in episodes:
        assert (episode.actions == 2).all()
        assert episode.terminated[-1]
        assert episode.frames.shape[1:] == (112, 112, 3)


def test_endless_env_gets_a_time_limit_and_workers_need_no_registration(tmp_path):
    worldmodel.collect("CollectionNoise-v0", tmp_path, episodes=2, workers=2)
    assert [header.steps for header in Episodes(tmp_path).read_headers()] == [1000, 1000]


def test_sb3_agent_receives_the_original_observations(tmp_path):
    agent = PPO("MlpPolicy", gymnasium.make("Pendulum-v1"), seed=0)
    worldmodel.collect("Pendulum-v1", tmp_path, episodes=2, policy=agent, steps=3, workers=2)
    observation, _ = gymnasium.make("Pendulum-v1").reset(seed=0)
    expected_action, _ = agent.predict(observation, deterministic=True)
    np.testing.assert_allclose(Episodes(tmp_path)[0].actions[0], expected_action, atol=1e-6)


def test_default_policy_records_both_successes_and_failures(tmp_path):
    worldmodel.collect("causalworld-reach", tmp_path, episodes=10, workers=1)
    success_rate = worldmodel.inspect(tmp_path)["success_rate"]
    assert success_rate > 0
    assert success_rate < 0.7


def test_collector_does_not_overwrite_the_episode_of_a_concurrent_collector(tmp_path):
    def run_concurrent_collector(observation):
        if len(Episodes(tmp_path)) == 0:
            worldmodel.collect("Corridor-v0", tmp_path, 1, "random", workers=1)
        return 1

    with pytest.raises(ValueError, match="Another collector"):
        worldmodel.collect("Corridor-v0", tmp_path, 1, run_concurrent_collector, workers=1)
    assert Episodes(tmp_path)[0].policy == "random"


@pytest.mark.parametrize(
    ("trigger_fault", "num_workers", "error_class", "message"),
    [
        (lambda: os.kill(os.getpid(), signal.SIGSEGV), 2, ChildProcessError, "crashed.*SIGSEGV"),
        (lambda: 1 / 0, 1, ZeroDivisionError, "seed 5"),
    ],
    ids=["segmentation fault", "exception"],
)
def test_simulator_crash_loses_no_finished_episode(tmp_path, trigger_fault, num_workers, error_class, message):
    def make_env(trigger_fault):
        return TimeLimit(FaultyCorridor(trigger_fault), 20)

    def compute_digests(directory):
        return {episode.seed: compute_digest(episode) for episode in Episodes(directory)}

    resumed_directory = tmp_path / "resumed"
    reference_directory = tmp_path / "reference"
    with pytest.raises(error_class, match=message):
        worldmodel.collect(partial(make_env, trigger_fault), resumed_directory, 8, workers=num_workers)
    assert 4 in compute_digests(resumed_directory)
    for directory in (resumed_directory, reference_directory):
        worldmodel.collect(partial(make_env, None), directory, 8, workers=1)
    assert compute_digests(resumed_directory) == compute_digests(reference_directory)
