"""The Push simulator: its camera, interventions and goal-image task."""

import logging
from unittest import mock

import gymnasium
import numpy as np
import pytest

from collectors import goals, policies
from collectors.env_factory import EnvFactory
from collectors.simulators.causalworld import arena
from collectors.simulators.causalworld.camera import Camera
from collectors.simulators.causalworld.push import PushEnv


def test_stored_episode_replays_exactly(push_episodes):
    episode = push_episodes[1]
    with gymnasium.make("Pixels-CausalWorldPush-v0") as env:
        observation, _ = env.reset(seed=episode.seed)
        frames = [observation["pixels"]]
        rewards = []
        for action in episode.actions:
            observation, reward, terminated, truncated, _ = env.step(action)
            frames.append(observation["pixels"])
            rewards.append(reward)
    assert episode.steps == 32
    assert truncated
    assert not terminated
    np.testing.assert_array_equal(frames, episode.frames)
    np.testing.assert_allclose(rewards, episode.rewards, rtol=1e-6)
    np.testing.assert_array_equal(push_episodes.read_frames(1, 7), frames[7])


def test_frames_are_rgb_and_match_their_masks(push_episodes):
    episode = push_episodes[0]
    brightest_channels = [episode.frames[episode.masks == label].mean(0).argmax() for label in range(1, 6)]
    assert brightest_channels == [0, 1, 0, 1, 2]


def test_composited_frame_equals_a_full_rendering(push_episodes):
    episode = push_episodes[0]
    with mock.patch.object(Camera, "hide_static_bodies"), PushEnv() as env:
        env.reset(seed=episode.seed)
        for action, stored_frame in zip(episode.actions[:8], episode.frames[1:9], strict=True):
            env.step(action)
            frame, _, _ = env.camera.render_visible_bodies()
            np.testing.assert_array_equal(frame, stored_frame)


def test_simulator_preserves_the_log_level_and_the_global_rng():
    log_level = logging.root.level
    rng_key = np.random.get_state()[1].copy()
    with PushEnv() as env:
        env.reset(seed=0)
    assert logging.root.level == log_level
    np.testing.assert_array_equal(np.random.get_state()[1], rng_key)


@pytest.mark.parametrize("seed", range(6))
def test_blind_policy_does_not_depend_on_the_goal(seed):
    def collect_actions(env):
        observation, _ = env.reset(seed=seed)
        behavior = policies.create_blind_behavior(env, seed)
        actions = []
        for _ in range(12):
            actions.append(behavior.act(observation))
            observation, *_ = env.step(actions[-1])
        return actions

    with PushEnv() as env:
        expected_actions = collect_actions(env)
        get_true_position = env.get_object_position
        # This shifts the goal, which has the index 1, but not the block.
        with mock.patch.object(env, "get_object_position", lambda index: get_true_position(index) + 0.1 * index):
            np.testing.assert_array_equal(collect_actions(env), expected_actions)


def test_goal_position_is_away_from_the_start_and_from_the_goal_marker():
    seeds = range(900_000, 900_006)
    make_env = EnvFactory.from_name("causalworld-push", steps=goals.REQUIRED_TIME_LIMIT)
    make_task, pairs = goals.create_goal_task(make_env, seeds, 1)
    with make_task() as env:
        for seed in seeds:
            env.reset(seed=seed)
            distances = np.linalg.norm(np.stack(env.simulator.places()) - pairs[seed].goal_position, axis=1)
            assert distances.min() >= 0.025


def test_interventions_are_seeded_and_last_one_episode():
    def run_expert(env, interventions):
        _, info = env.reset(seed=900_000, options={"interventions": interventions})
        for _ in range(12):
            observation, *_ = env.step(env.compute_expert_action())
        return observation["pixels"].tobytes() + observation["proprio"].tobytes(), info.get("interventions")

    with PushEnv() as env:
        default_observation, default_values = run_expert(env, ())
        for name in ("size", "mass", "friction", "colour"):
            observation, values = run_expert(env, [name])
            assert observation != default_observation
            assert run_expert(env, values) == (observation, values)
            assert run_expert(env, name) == (observation, values)
            assert run_expert(env, ()) == (default_observation, default_values)
        with pytest.raises(ValueError, match="mass is -1"):
            run_expert(env, {"mass": -1})


def test_optimized_robot_has_the_original_motion_and_similar_frames(push_episodes):
    episode = push_episodes[0]
    with mock.patch.object(arena, "skip_substep_measurements"), PushEnv(fine_meshes=True) as env:
        env.reset(seed=episode.seed)
        observations = [env.step(action)[0] for action in episode.actions]
    np.testing.assert_array_equal([observation["proprio"] for observation in observations], episode.proprio[1:])
    frames = np.array([observation["pixels"] for observation in observations], int)
    pixel_errors = np.abs(frames - episode.frames[1:]).max(axis=-1)
    changed_fraction = (pixel_errors > 30).mean()
    assert changed_fraction > 0
    assert changed_fraction < 0.01
