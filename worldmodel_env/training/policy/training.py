"""Trains the actor, the exploration policy and the goal-conditioned policy in imagination.

In each function, `trajectories` supplies the start states, and the type of `settings` selects the algorithm.
"""

import copy

from worldmodel_env.model import PolicyHead, Trajectories, ValueHead, WorldModel
from worldmodel_env.training.policy.pathwise import PathwiseSettings, train_with_pathwise_gradients
from worldmodel_env.training.policy.ppo import PPOSettings, train_with_ppo
from worldmodel_env.training.policy.tasks import TaskSampler, create_goal_task_sampler, create_reward_task_sampler

PolicyTrainingSettings = PathwiseSettings | PPOSettings


def train_actor(model: WorldModel, trajectories: Trajectories, settings: PolicyTrainingSettings) -> float:
    """Train `model.actor` and `model.value` to maximize reward, and return the final loss."""
    sample_task = create_reward_task_sampler(model, settings.uncertainty_penalty)
    return _train_policy("actor", model, model.actor, model.value, sample_task, trajectories, settings)


def train_exploration_policy(
    model: WorldModel, trajectories: Trajectories, settings: PolicyTrainingSettings
) -> PolicyHead:
    """Return a new policy that is trained to maximize reward. `model` is unchanged.

    It starts from random weights, as a user's agent does, so that it exploits the same model errors.
    """
    policy = model.actor.create_untrained()
    value_head = copy.deepcopy(model.value)
    sample_task = create_reward_task_sampler(model, settings.uncertainty_penalty)
    _train_policy("exploration policy", model, policy, value_head, sample_task, trajectories, settings)
    return policy


def train_goal_policy(model: WorldModel, trajectories: Trajectories, settings: PolicyTrainingSettings) -> float:
    """Train `model.goal_policy` and `model.goal_value` to reach recorded frames, and return the final loss."""
    sample_task = create_goal_task_sampler(model, trajectories, settings.uncertainty_penalty)
    return _train_policy("goal policy", model, model.goal_policy, model.goal_value, sample_task, trajectories, settings)


def _train_policy(
    label: str,
    model: WorldModel,
    policy: PolicyHead,
    value_head: ValueHead,
    sample_task: TaskSampler,
    trajectories: Trajectories,
    settings: PolicyTrainingSettings,
) -> float:
    if isinstance(settings, PPOSettings):
        return train_with_ppo(label, model, policy, value_head, sample_task, trajectories, settings)
    return train_with_pathwise_gradients(label, model, policy, value_head, sample_task, trajectories, settings)
