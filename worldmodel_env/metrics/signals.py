"""Accuracy of predicted rewards and terminations, relative to the best constant predictor."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy

from worldmodel_env.model import Trajectories, WorldModel

MAX_ERROR_RATIO = 0.75
"""Maximum squared error of an accurate prediction, relative to that of the baseline."""
MAX_LOG_LOSS_RATIO = 0.85
"""Maximum log loss of accurate termination probabilities, relative to that of the best constant."""
MAX_CONSTANT_ERROR = 0.1
"""Maximum error on a constant target, relative to the target's magnitude."""
MAX_LOST_STEP_FRACTION = 0.25
"""Maximum fraction of the recorded steps that false terminations may cut off."""
MIN_PROBABILITY = 1e-5
"""Bounds the log loss of a confident error."""
BATCH_SIZE = 1024

type Status = Literal["accurate", "inaccurate", "untested", "absent"]
"""untested: the episodes lack the events that the model predicts. absent: the model has no such signal."""


class Predictions(NamedTuple):
    """Predicted and recorded signals. All tensors have shape (num_steps,)."""

    rewards: Tensor
    target_rewards: Tensor
    termination_probabilities: Tensor
    target_terminations: Tensor
    continuation_probabilities: Tensor
    """Probability that no earlier step of the same episode or rollout was predicted to terminate."""


@dataclass(frozen=True)
class RewardAccuracy:
    """The result of `score_rewards`."""

    status: Status
    mse: float | None = None
    """Mean squared error. None if the model or the episodes have no rewards."""
    mse_vs_constant: float | None = None
    """Ratio of `mse` to the variance of the recorded rewards. None if they are constant."""


@dataclass(frozen=True)
class TerminationAccuracy:
    """The result of `score_terminations`."""

    status: Status
    num_terminations: int = 0
    """Number of recorded terminations."""
    log_loss: float | None = None
    """Mean binary cross-entropy, in nats."""
    log_loss_vs_constant: float | None = None
    """Ratio of `log_loss` to that of the best constant. None if no recorded step terminates, or all do."""
    lost_step_fraction: float | None = None
    """Expected fraction of the recorded steps that come after a false termination."""


def clip_rewards(model: WorldModel, rewards: Tensor) -> Tensor:
    """Clip predicted `rewards` to the recorded range, as the imagined envs do."""
    reward_range = model.card.reward_range
    return rewards if reward_range is None else rewards.clamp(*reward_range)


def compute_continuation(termination_probabilities: Tensor) -> Tensor:
    """Return the probability of reaching each step without a termination.

    Args:
        termination_probabilities: Shape (..., time). The result has the same shape, and starts with 1.
    """
    survival = (1 - termination_probabilities).cumprod(-1)
    return torch.cat([torch.ones_like(survival[..., :1]), survival[..., :-1]], -1)


@torch.no_grad()
def predict_one_step(model: WorldModel, trajectories: Trajectories) -> Predictions:
    """Predict every recorded transition from its recorded history.

    Args:
        model: The evaluated model.
        trajectories: Episodes encoded by `model`. They are not subsampled, since the events may be sparse.
    """
    rows = trajectories.get_transition_rows()
    reward_batches = []
    probability_batches = []
    for batch_rows in rows.split(BATCH_SIZE):
        state = model.burn_in_state(trajectories, batch_rows)
        transition = model.step(state, trajectories.actions[batch_rows])
        reward_batches.append(clip_rewards(model, transition.reward))
        probability_batches.append(transition.terminated)
    probabilities = torch.cat(probability_batches)

    _, episode_lengths = trajectories.get_episode_indices()[rows].unique_consecutive(return_counts=True)
    probabilities_by_episode = probabilities.split(episode_lengths.tolist())
    continuations = [compute_continuation(episode) for episode in probabilities_by_episode]
    return Predictions(
        rewards=torch.cat(reward_batches),
        target_rewards=trajectories.rewards[rows],
        termination_probabilities=probabilities,
        target_terminations=trajectories.terminated[rows],
        continuation_probabilities=torch.cat(continuations),
    )


def score_rewards(model: WorldModel, predictions: Predictions, has_rewards: bool) -> RewardAccuracy:
    """Compare the predicted rewards with the best constant predictor.

    Args:
        model: The model that made the predictions.
        predictions: The predicted and recorded signals.
        has_rewards: Whether the episodes recorded rewards.
    """
    if not model.card.has_rewards:
        return RewardAccuracy("absent")
    if not has_rewards:
        return RewardAccuracy("untested")
    targets = predictions.target_rewards.double()
    mse = float((predictions.rewards - targets).square().mean())
    mean = float(targets.mean())
    variance = float(targets.var(correction=0))
    # Variation at the level of float32 rounding counts as constant.
    if variance > (1e-6 * mean) ** 2:
        status: Status = "accurate" if mse <= MAX_ERROR_RATIO * variance else "inaccurate"
        return RewardAccuracy(status, mse, mse / variance)
    return RewardAccuracy(_classify_constant_reward(model, mean, mse), mse)


def _classify_constant_reward(model: WorldModel, target_reward: float, mse: float) -> Status:
    """Return the status on a constant target, which is a full test only if the training rewards all equal it."""
    magnitude = abs(target_reward) or float(model.reward_scale)
    if mse**0.5 > MAX_CONSTANT_ERROR * magnitude:
        return "inaccurate"
    training_rewards = model.card.reward_range or (float(model.reward_mean),)
    is_always_constant = all(abs(reward - target_reward) <= 1e-5 * magnitude for reward in training_rewards)
    return "accurate" if is_always_constant else "untested"


def score_terminations(model: WorldModel, predictions: Predictions) -> TerminationAccuracy:
    """Compare the termination probabilities with the best constant predictor, and measure false terminations.

    Args:
        model: The model that made the predictions.
        predictions: The predicted and recorded signals.
    """
    targets = predictions.target_terminations.double()
    num_terminations = int(targets.sum())
    if not model.card.can_terminate and num_terminations == 0:
        return TerminationAccuracy("absent")
    # Unlike the Brier score, the log loss credits a raised hazard before a termination whose exact step is random.
    probabilities = predictions.termination_probabilities.double().clamp(MIN_PROBABILITY, 1 - MIN_PROBABILITY)
    log_loss = float(binary_cross_entropy(probabilities, targets))
    constant_loss = float(binary_cross_entropy(targets.mean().expand_as(targets), targets))
    loss_ratio = log_loss / constant_loss if constant_loss else None
    # A small probability on every step has a small loss, but it ends most long episodes early.
    lost_step_fraction = 1 - float(predictions.continuation_probabilities.mean())
    status: Status
    if lost_step_fraction > MAX_LOST_STEP_FRACTION:
        status = "inaccurate"
    elif num_terminations == 0:
        status = "untested"
    elif loss_ratio is None:
        status = "accurate" if log_loss <= MAX_CONSTANT_ERROR else "inaccurate"
    else:
        status = "accurate" if loss_ratio <= MAX_LOG_LOSS_RATIO else "inaccurate"
    return TerminationAccuracy(status, num_terminations, log_loss, loss_ratio, lost_step_fraction)
