import gymnasium
import numpy as np
import pytest
import torch

from planners import CEM, ICEM, MPC, MPPI, CategoricalCEM, Gradient, Reward, Unchanged
from support.model_files import load_variant


class ConstantOptimizer:
    """Records its initial plans, and returns plans whose values equal their step index divided by 10."""

    def minimise(self, cost, start, generator):
        self.start = start
        return (torch.arange(start.shape[1]) / 10).view(1, -1, 1).expand_as(start)


def reset_envs(model, num_envs):
    envs = gymnasium.make_vec("Imagined-v0", num_envs, model=model)
    observations, _ = envs.reset(seed=0)
    return envs, observations


@pytest.mark.parametrize("optimizer", [CEM(spread=0.6), ICEM(spread=0.6), MPPI(spread=0.3), Gradient(rate=0.3)])
def test_every_env_of_batch_follows_custom_objective(model, optimizer):
    envs, observations = reset_envs(model, 18)
    # The first proprioception value is the x coordinate of the red fingertip.
    agent = MPC(model, optimizer, objective=lambda future: -future.slots[:, 0, 5, 0], horizon=1, prior="none")
    actions = agent.act(observations)
    assert actions in envs.action_space
    assert (actions[:, 0] > 0.3).all()


def test_objective_receives_bounded_number_of_rollouts(model):
    batch_sizes = []

    def record_batch_size(future):
        batch_sizes.append(len(future.reward))
        return Reward(model)(future)

    _, observations = reset_envs(model, 3)
    MPC(model, CEM(samples=2000, iterations=1), record_batch_size, horizon=1).act(observations)
    assert sum(batch_sizes) == 6000
    assert max(batch_sizes) <= 2048


def test_warm_start_shifts_and_scales_previous_plan_except_in_reset_envs(model):
    _, observations = reset_envs(model, 2)
    optimizer = ConstantOptimizer()
    agent = MPC(model, optimizer, horizon=3, warm_start=0.5)
    agent.act(observations)
    agent.reset(mask=[False, True])
    agent.act(observations)
    torch.testing.assert_close(optimizer.start[..., 0], torch.tensor([[0.05, 0.1, 0.0], [0.0, 0.0, 0.0]]))


def test_masked_reset_clears_memory_of_selected_envs_only(model):
    envs, observations = reset_envs(model, 2)
    agent = MPC(model, Unchanged())
    new_agent = MPC(model, Unchanged())
    observations, *_ = envs.step(agent.act(observations))
    agent.reset(mask=[True, False])
    agent.act(observations)
    new_agent.act(observations)
    is_equal = (agent.imagined().slots == new_agent.imagined().slots).flatten(1).all(1)
    assert is_equal.tolist() == [True, False]


@pytest.mark.parametrize("num_earlier_steps", [0, 1])
def test_masked_reset_keeps_goal_and_match_of_other_envs(model, num_earlier_steps):
    _, observations = reset_envs(model, 2)
    first_goal, second_goal = model.decode(model.initial_states.slots[[40, 900]].float()).numpy()
    agent = MPC(model, Unchanged())
    agent.reset(first_goal, objects=[0, 1, 2], match="assignment")
    for _ in range(num_earlier_steps):
        agent.act(observations)
    agent.reset(second_goal, mask=[False, True], objects=[0, 1, 2])
    agent.reset(mask=[True, False])
    reference_agent = MPC(model, Unchanged())
    reference_agent.reset(np.stack([first_goal, second_goal]), objects=[0, 1, 2], match="assignment")
    np.testing.assert_allclose(agent.act(observations), reference_agent.act(observations), atol=1e-4)
    with pytest.raises(ValueError, match="for all envs"):
        agent.reset(second_goal, mask=[False, True], match="index")


def test_previous_action_updates_memory(model):
    observation, _ = gymnasium.make("Imagined-v0", model=model).reset(seed=0)

    def predict_slots(get_previous_action):
        agent = MPC(model, Unchanged())
        action = agent.act(observation)
        agent.act(observation, previous_action=get_previous_action(action))
        return agent.imagined().slots

    default_slots = predict_slots(lambda action: None)
    assert torch.allclose(default_slots, predict_slots(lambda action: action), atol=1e-4)
    assert not torch.allclose(default_slots, predict_slots(lambda action: -action), atol=1e-3)


def test_optimizer_for_other_action_type_is_rejected(model):
    with pytest.raises(ValueError, match="Use CategoricalCEM"):
        MPC(load_variant("graph"), CEM())
    with pytest.raises(ValueError, match="CategoricalCEM cannot plan in Box"):
        MPC(model, CategoricalCEM())


def test_invalid_observation_is_rejected(model):
    with pytest.raises(ValueError, match=r"shape \(112, 112, 3\)"):
        MPC(model).act(np.zeros((112, 112, 3)))
    with pytest.raises(ValueError, match="NaN"):
        MPC(model).act(np.full(model.observation_space.shape, np.nan))


def test_object_index_out_of_range_is_rejected(model):
    with pytest.raises(ValueError, match="from 0 to 4"):
        MPC(model).reset(goal=np.zeros((50, 60, 3), np.uint8), objects=[5])


def test_arguments_without_effect_are_rejected(model):
    with pytest.raises(ValueError, match="goal is None"):
        MPC(model).reset(objects=[0])
    with pytest.raises(ValueError, match=r"warm_start.*1\.5"):
        MPC(model, warm_start=1.5)
