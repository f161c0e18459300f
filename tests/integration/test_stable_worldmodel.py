"""`WorldModel.get_cost` with the solvers of stable-worldmodel."""

import importlib.util
import sys
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
import torch

import worldmodel_env


@pytest.fixture
def solvers(monkeypatch):
    """The solver module, imported without the package's __init__, which requires 650 MB of dataset libraries."""
    package = importlib.util.module_from_spec(importlib.util.find_spec("stable_worldmodel"))
    monkeypatch.setitem(sys.modules, "stable_worldmodel", package)
    return importlib.import_module("stable_worldmodel.solver")


def solve_plan(solver, env, observation):
    """Return a plan of shape (4, action_size) for one env."""
    config = SimpleNamespace(horizon=4, action_block=1)
    action_space = gymnasium.vector.utils.batch_space(env.action_space, 1)
    solver.configure(action_space=action_space, n_envs=1, config=config)
    return solver.solve({"observation": torch.from_numpy(observation)[None, None]})["actions"][0]


def test_cem_solver_moves_real_fingertips_to_their_goals(solvers):
    with gymnasium.make("Real-CausalWorldReach-v0") as env:
        solver = solvers.CEMSolver(env.unwrapped.model, num_samples=100, var_scale=0.4, n_steps=5, topk=10)
        observation, initial_info = env.reset(seed=900_000)
        for _ in range(10):
            action = solve_plan(solver, env, observation)[0].numpy()
            observation, _, _, _, info = env.step(action)
    assert info["distance"] < initial_info["distance"] / 3


def test_gradient_solver_lowers_cost_and_other_models_observation_is_rejected(solvers, model):
    env = gymnasium.make("Imagined-CausalWorldPush-v0")
    observation, _ = env.reset(seed=0)
    solver = solvers.GradientSolver(model, n_steps=10, optimizer_kwargs={"lr": 0.05})
    plan = solve_plan(solver, env, observation)
    info = {"observation": np.tile(observation, (1, 2, 1, 1))}
    plans = torch.stack([plan, torch.zeros_like(plan)])[None]
    costs = model.get_cost(info, plans)
    assert costs[0, 0] < costs[0, 1]
    blocked_plans = plans.reshape(1, 2, 2, 18)
    assert torch.equal(model.get_cost(info, blocked_plans), costs)
    with pytest.raises(ValueError, match="Real-"):
        worldmodel_env.load("causalworld-reach").get_cost(info, plans)
