"""Proximal policy optimization (PPO) on imagined rollouts."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from worldmodel_env.inference import get_backend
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
from worldmodel_env.networks import create_action_distribution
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

CLIP_RANGE = 0.2
MAX_LOG_RATIO = 5.0
"""Upper bound of the log probability ratio, which keeps the loss finite for negative advantages."""


@validated_dataclass
class PPOSettings:
    """Policy training with PPO. It needs no model gradients, so it suits discrete actions and non-smooth effects."""

    num_steps: PositiveInt = 8000
    """Number of gradient steps."""
    batch_size: BatchSize = 512
    """Number of transitions per minibatch."""
    num_envs: BatchSize = 384
    """Number of parallel rollouts."""
    horizon: PositiveInt = 16
    """Number of steps per rollout."""
    num_chained_rollouts: PositiveInt = 2
    """Number of consecutive rollouts per start state."""
    num_epochs: PositiveInt = 3
    """Number of passes over each batch of rollouts."""
    learning_rate: PositiveFloat = 1.5e-3
    """Peak learning rate."""
    noise_std: PositiveFloat = 0.7
    """Initial value of the learned standard deviation of Box actions, before tanh."""
    entropy_weight: NonNegativeFloat = 0.01
    """Weight of the entropy bonus."""
    imitation_weight: NonNegativeFloat = 0.0
    """Loss weight of the deviation from the cloned policy's action."""
    gae_lambda: Fraction = 0.9
    """The lambda of generalized advantage estimation."""
    uncertainty_penalty: NonNegativeFloat = DEFAULT_UNCERTAINTY_PENALTY
    """Reward penalty per unit of excess epistemic uncertainty."""


def compute_ppo_loss(
    log_probs: Tensor, old_log_probs: Tensor, advantages: Tensor, values: Tensor, returns: Tensor
) -> Tensor:
    """Compute the squared value error minus the clipped surrogate objective. All arguments have shape (batch,).

    Args:
        log_probs: Log-probabilities of the sampled actions under the current policy.
        old_log_probs: Their log-probabilities under the policy that sampled them.
        advantages: Their advantage estimates.
        values: The current value estimates.
        returns: The value targets.

    Returns:
        The loss per transition, shape (batch,).
    """
    ratios = (log_probs - old_log_probs).clamp(max=MAX_LOG_RATIO).exp()
    surrogate = torch.minimum(ratios * advantages, ratios.clamp(1 - CLIP_RANGE, 1 + CLIP_RANGE) * advantages)
    return (values - returns).square() - surrogate


def train_with_ppo(
    label: str,
    model: WorldModel,
    policy: PolicyHead,
    value_head: ValueHead,
    sample_task: TaskSampler,
    trajectories: Trajectories,
    settings: PPOSettings,
) -> float:
    """Train a policy with PPO, using the world model as the env.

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
    agent = _ActorCritic(policy, value_head, settings.noise_std)
    rollout_batches = _generate_rollout_batches(model, agent, sample_task, trajectories, settings)
    minibatches = _generate_minibatches(rollout_batches, settings)

    def compute_loss() -> Tensor:
        batch = next(minibatches)
        logits = policy.compute_logits(batch.policy_inputs)
        log_probs = agent.distribution.compute_log_prob(logits, batch.samples)
        values = value_head(batch.policy_inputs)
        losses = compute_ppo_loss(log_probs, batch.log_probs, batch.advantages, values, batch.returns)
        if settings.imitation_weight > 0:
            # A goal task appends features to the observation, which the cloned policy does not read.
            observations = batch.policy_inputs[..., : 2 * model.card.sizes.dim]
            cloned_actions = model.cloned_policy(observations)
            imitation_losses = policy.action_codec.compute_action_loss(logits, cloned_actions)
            losses = losses + settings.imitation_weight * imitation_losses
        entropy_bonus = agent.distribution.compute_entropy_bonus(logits)
        return (batch.continuation_probabilities * losses).mean() - settings.entropy_weight * entropy_bonus

    return run_optimization(label, agent, compute_loss, settings.num_steps, settings.learning_rate)


class _ActorCritic(nn.Module):
    def __init__(self, policy: PolicyHead, value_head: ValueHead, initial_std: float) -> None:
        super().__init__()
        self.policy = policy
        self.value_head = value_head
        self.distribution = create_action_distribution(policy.action_codec, initial_std)


class _RolloutBatch(NamedTuple):
    """Transitions, with the time and env axes flattened into the first axis."""

    policy_inputs: Tensor
    samples: Tensor
    log_probs: Tensor
    returns: Tensor
    advantages: Tensor
    continuation_probabilities: Tensor
    """The probability that the episode has not terminated before the transition."""


def _generate_minibatches(rollout_batches: Iterator[_RolloutBatch], settings: PPOSettings) -> Iterator[_RolloutBatch]:
    for batch in rollout_batches:
        for _ in range(settings.num_epochs):
            for indices in torch.randperm(len(batch.returns)).split(settings.batch_size):
                yield _RolloutBatch(*(column[indices] for column in batch))


@torch.no_grad()
def _generate_rollout_batches(
    model: WorldModel,
    agent: _ActorCritic,
    sample_task: TaskSampler,
    trajectories: Trajectories,
    settings: PPOSettings,
) -> Iterator[_RolloutBatch]:
    """Yield rollouts of the current policy indefinitely."""
    transition_rows = trajectories.get_transition_rows()
    backend = get_backend(model)
    while True:
        start_rows = sample_rows(transition_rows, settings.num_envs)
        state = model.burn_in_state(trajectories, start_rows)
        task = sample_task(start_rows)
        for _ in range(settings.num_chained_rollouts):
            batch, state, continuation_probabilities = _collect_rollouts(backend.step, agent, task, state, settings)
            yield batch
            is_terminated = continuation_probabilities < torch.rand(settings.num_envs).to(model.device)
            reset_indices = is_terminated.nonzero()[:, 0]
            if len(reset_indices) > 0:
                reset_rows = sample_rows(transition_rows, len(reset_indices))
                state = state.index_copy(reset_indices, model.burn_in_state(trajectories, reset_rows))


def _collect_rollouts(
    step_model: Callable[[State, Tensor, Tensor], Transition],
    agent: _ActorCritic,
    task: PolicyTask,
    state: State,
    settings: PPOSettings,
) -> tuple[_RolloutBatch, State, Tensor]:
    """Return the transitions, the final state, and the probability that each rollout has not terminated."""
    policy_inputs = [task.build_policy_input(state.observation)]
    samples = []
    log_probs = []
    transitions = []
    for _ in range(settings.horizon):
        logits = agent.policy.compute_logits(policy_inputs[-1])
        sample = agent.distribution.sample(logits)
        action = agent.distribution.convert_to_actions(sample)
        transition = step_model(state, action, sample_noise_indices(action))
        state = transition.state
        policy_inputs.append(task.build_policy_input(state.observation))
        samples.append(sample)
        log_probs.append(agent.distribution.compute_log_prob(logits, sample))
        transitions.append(transition)

    stacked_inputs = torch.stack(policy_inputs)
    values = agent.value_head(stacked_inputs)
    returns = task.compute_returns(transitions, values[1:], settings.gae_lambda)
    advantages = returns - values[:-1]
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    step_continuations = 1 - task.get_termination_probabilities(transitions)
    continuation_probabilities = functional.pad(step_continuations, (0, 0, 1, 0), value=1.0).cumprod(0)
    batch = _RolloutBatch(
        policy_inputs=stacked_inputs[:-1].flatten(0, 1),
        samples=torch.cat(samples),
        log_probs=torch.cat(log_probs),
        returns=returns.flatten(),
        advantages=advantages.flatten(),
        continuation_probabilities=continuation_probabilities[:-1].flatten(),
    )
    return batch, state, continuation_probabilities[-1]
