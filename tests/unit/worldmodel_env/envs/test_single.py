"""Copies and counterfactual edits of a single imagined env."""

import copy

import gymnasium
import numpy as np
import pytest
import torch

from support.rollouts import ACTION, IMAGINED_PUSH, sample_actions


def test_deep_copy_continues_like_original():
    env = gymnasium.make(IMAGINED_PUSH)
    env.reset(seed=1)
    env_copy = copy.deepcopy(env)
    np.testing.assert_array_equal(env.step(ACTION)[0], env_copy.step(ACTION)[0])


def test_modifying_observation_does_not_affect_episode(model):
    reference_env = gymnasium.make("Imagined-v0", model=model)
    env = gymnasium.make("Imagined-v0", model=model)
    reference_env.reset(seed=0)
    observation, _ = env.reset(seed=0)
    for _ in range(2):
        observation[:] = 0
        observation = env.step(ACTION)[0]
        np.testing.assert_array_equal(observation, reference_env.step(ACTION)[0])


def test_branch_continues_like_original_and_does_not_affect_it():
    env = gymnasium.make(IMAGINED_PUSH).unwrapped
    first_action, second_action = sample_actions(2)
    env.reset(seed=0)
    env.step(first_action)
    branch = env.branch()
    edited_branch = env.branch()
    edited_branch.remove(0)
    edited_branch.move(1, (50, 50))
    edited_observation = edited_branch.step(second_action)[0]
    observation = env.step(second_action)[0]
    np.testing.assert_array_equal(branch.step(second_action)[0], observation)
    assert not np.array_equal(edited_observation, observation)
    assert branch.model is env.model


def is_red(env, position):
    red, green, _ = env.render()[int(position[1]), int(position[0])].astype(int)
    return red > 2 * green + 40


def test_moved_or_removed_block_is_rendered_so_and_is_not_pushed():
    env = gymnasium.make(IMAGINED_PUSH, render_mode="rgb_array", stochastic=False).unwrapped
    observation, _ = env.reset(seed=0)
    (block,) = env.model.movable
    start = env.places[block]
    target = 112 - start
    moved_env = env.branch()
    moved_env.move(block, target)
    removed_env = env.branch()
    assert not removed_env.remove(block)[block].any()
    assert np.isnan(removed_env.places[block]).all()
    np.testing.assert_allclose(moved_env.places[block], target, atol=1e-3)
    assert is_red(env, start)
    assert is_red(moved_env, target)
    assert not is_red(moved_env, start)
    assert not is_red(removed_env, start)

    for _ in range(12):
        action = env.model.actor(torch.from_numpy(observation)).numpy()
        observation = env.step(action)[0]
        moved_env.step(action)
        removed_observation = removed_env.step(action)[0]
    pushed_distance = np.linalg.norm(env.places[block] - start)
    assert pushed_distance > 10
    assert np.linalg.norm(moved_env.places[block] - target) < pushed_distance / 2
    assert not removed_observation[block].any()


def test_editing_invalid_slot_is_rejected():
    env = gymnasium.make(IMAGINED_PUSH).unwrapped
    env.reset(seed=0)
    with pytest.raises(ValueError, match="0 to 4"):
        env.move(5, (1, 1))
    with pytest.raises(ValueError, match="not objects"):
        gymnasium.make("Imagined-VizdoomDefendLine-v0").unwrapped.remove(0)
