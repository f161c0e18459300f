"""MPC in real envs."""

import gymnasium
import numpy as np
import pytest
import torch

import worldmodel
from planners import MPC


def test_mpc_solves_real_push_and_random_policy_does_not():
    result = worldmodel.plan("causalworld-push", episodes=8, seed=900_000, workers=1)
    assert result["success_rate"] >= 7 / 8
    assert result["success_interval"][0] < result["success_rate"]
    assert result["baselines"]["scripted"]["success_rate"] >= 7 / 8
    assert result["baselines"]["random"]["success_rate"] <= 2 / 8


def test_goal_is_reached_only_with_matching_goal_image():
    result = worldmodel.plan("causalworld-push", episodes=6, goal_images=True, seed=900_000, workers=1)
    assert result["success_rate"] >= 4 / 6
    assert result["baselines"]["other picture"]["success_rate"] <= 2 / 6


def test_goal_planning_does_not_read_reward_heads(push_episodes):
    observation, _ = gymnasium.make("Imagined-CausalWorldPush-v0").reset(seed=0)
    reference_agent = MPC("causalworld-push")
    agent = MPC("causalworld-push")
    for head in (agent.model.outcome, agent.model.value, agent.model.actor):
        for parameter in head.parameters():
            parameter.fill_(torch.nan)
    goal_image = push_episodes[0].frames[-1]
    reference_agent.reset(goal=goal_image)
    agent.reset(goal=goal_image)
    np.testing.assert_array_equal(agent.act(observation), reference_agent.act(observation))


@pytest.mark.parametrize("prior", ["actor", "none"])
def test_discrete_planning_avoids_learned_termination(corridor_model, prior):
    result = worldmodel.plan(corridor_model, episodes=6, prior=prior, env="Corridor-v0", seed=900_000, workers=1)
    assert result["mean_return"] >= 18
    assert result["baselines"]["random"]["mean_return"] < 16
