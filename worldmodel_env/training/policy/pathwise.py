"""Actor-critic training with pathwise gradients through short imagined rollouts, as in Dreamer."""

import copy
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from worldmodel_env.model import (
    DEFAULT_UNCERTAINTY_PENALTY,
    PolicyHead,
    State,
    Trajectories,
    Transition,
    ValueHead,
    WorldModel,
    sample_rows,
)
from worldmodel_env.networks import MultiCategoricalDistribution
from worldmodel_env.training.optimization import run_optimization, sample_noise_indices
from worldmodel_env.training.policy.tasks import PolicyTask, TaskSampler
from worldmodel_env.validation import (
    BatchSize,
    Fraction,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    validated_dataclass,
)

POLYAK_COEFFICIENT = 0.1
"""Weight of the value head in each update of its target network."""


@validated_dataclass
class PathwiseSettings:
    """Policy training with pathwise gradients. It suits many continuous actions with smooth effects."""

    num_steps: PositiveInt = 1000
    """Number of gradient steps."""
    batch_size: BatchSize = 96
    """Number of rollouts per gradient step."""
    horizon: PositiveInt = 8
    """Number of steps per rollout."""
    learning_rate: PositiveFloat = 1.5e-3
    """Peak learning rate."""
    noise_std: NonNegativeFloat = 0.2
    """Standard deviation of the noise on Box actions, scaled to [-1, 1]. It makes the policy robust to errors."""
    gae_lambda: Fraction = 0.9
    """The lambda of the lambda return."""
    saturation_weight: NonNegativeFloat = 0.01
    """Loss weight of the mean squared logit."""
    uncertainty_penalty: NonNegativeFloat = DEFAULT_UNCERTAINTY_PENALTY
    """Reward penalty per unit of excess epistemic uncertainty."""
    num_chained_rollouts: PositiveInt = 1
    """Number of consecutive rollouts per start state. Chaining exposes the policy to states in which it stalls."""


class _Rollout(NamedTuple):
    policy_inputs: Tensor
    """Shape (horizon + 1, batch, slots, features)."""
    logits: Tensor
    """Shape (horizon, batch, action_dim)."""
    transitions: list[Transition]


def train_with_pathwise_gradients(
    label: str,
    model: WorldModel,
    policy: PolicyHead,
    value_head: ValueHead,
    sample_task: TaskSampler,
    trajectories: Trajectories,
    settings: PathwiseSettings,
) -> float:
    """Maximize lambda returns by backpropagating them through the world model.

    Args:
        label: The name of the policy in progress output and logs.
        model: The frozen world model.
        policy: The policy, which is updated in place.
        value_head: Its critic, which is updated in place.
        sample_task: Gives each batch of rollouts its task.
        trajectories: The recorded states from which rollouts start.
        settings: The hyperparameters.

    Returns:
        The final moving average of the loss.
    """
    target_value_head = copy.deepcopy(value_head).requires_grad_(False)
    rollouts = _generate_rollouts(model, policy, sample_task, trajectories, settings)

    def compute_loss() -> Tensor:
        _update_target_network(target_value_head, value_head)
        task, rollout = next(rollouts)
        next_values = target_value_head(rollout.policy_inputs[1:])
        returns = task.compute_returns(rollout.transitions, next_values, settings.gae_lambda)
        value_loss = functional.mse_loss(value_head(rollout.policy_inputs[:-1].detach()), returns.detach())
        saturation_loss = rollout.logits.square().mean()
        return value_loss - returns.mean() + settings.saturation_weight * saturation_loss

    modules = nn.ModuleList([policy, value_head])
    return run_optimization(label, modules, compute_loss, settings.num_steps, settings.learning_rate)


@torch.no_grad()
def _update_target_network(target: nn.Module, source: nn.Module) -> None:
    for target_parameter, source_parameter in zip(target.parameters(), source.parameters(), strict=True):
        target_parameter.lerp_(source_parameter, POLYAK_COEFFICIENT)


def _generate_rollouts(
    model: WorldModel,
    policy: PolicyHead,
    sample_task: TaskSampler,
    trajectories: Trajectories,
    settings: PathwiseSettings,
) -> Iterator[tuple[PolicyTask, _Rollout]]:
    """Yield differentiable rollouts of the current policy indefinitely."""
    transition_rows = trajectories.get_transition_rows()
    while True:
        with torch.no_grad():
            start_rows = sample_rows(transition_rows, settings.batch_size)
            state = model.burn_in_state(trajectories, start_rows)
            task = sample_task(start_rows)
        for _ in range(settings.num_chained_rollouts):
            rollout = _imagine_rollout(model, policy, task, state, settings)
            state = rollout.transitions[-1].state.detach()
            yield task, rollout


def _imagine_rollout(
    model: WorldModel, policy: PolicyHead, task: PolicyTask, state: State, settings: PathwiseSettings
) -> _Rollout:
    policy_inputs = [task.build_policy_input(state.observation)]
    logits = []
    transitions = []
    for _ in range(settings.horizon):
        step_logits = policy.compute_logits(policy_inputs[-1])
        action = _sample_differentiable_action(policy, step_logits, settings.noise_std)
        transition = model.step(state, action, sample_noise_indices(action))
        state = transition.state
        policy_inputs.append(task.build_policy_input(state.observation))
        logits.append(step_logits)
        transitions.append(transition)
    return _Rollout(torch.stack(policy_inputs), torch.stack(logits), transitions)


def _sample_differentiable_action(policy: PolicyHead, logits: Tensor, noise_std: float) -> Tensor:
    if policy.action_codec.spec.is_discrete:
        return MultiCategoricalDistribution(policy.action_codec).sample_straight_through(logits)
    noise = noise_std * torch.randn(logits.shape).to(logits)
    return (logits.tanh() + noise).clamp(-1, 1)
