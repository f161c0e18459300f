"""Adversarial training of the out-of-distribution (OOD) classifier.

Ensemble disagreement misses errors that all members share, such as a grasp that is predicted for an empty
gripper. An adversary policy is trained to exploit the model, and the classifier learns to detect its states.
"""

import copy
from dataclasses import field
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from worldmodel_env.model import PolicyHead, Trajectories, WorldModel, sample_rows
from worldmodel_env.networks import create_action_distribution
from worldmodel_env.training.optimization import run_optimization, sample_noise_indices
from worldmodel_env.training.policy.ppo import PPOSettings, train_with_ppo
from worldmodel_env.training.policy.tasks import create_reward_task_sampler
from worldmodel_env.validation import NonNegativeFloat, PositiveFloat, PositiveInt, validated_dataclass

SAMPLES_PER_CLASS = 256
WEIGHT_DECAY = 0.1
NUM_REPLAY_ROLLOUTS = 8192
REPLAY_HORIZON = 5
NUM_ADVERSARY_ROLLOUTS = 512
ADVERSARY_HORIZON = 20
ADVERSARY_NOISE_STD = 0.3


@validated_dataclass
class OODTrainingSettings:
    """Training of the out-of-distribution classifier. It runs only if `architecture.ood_width` is positive."""

    num_steps: PositiveInt = 12
    """Number of rounds, each of which trains the adversary and then the classifier."""
    adversary: PPOSettings = field(default_factory=lambda: PPOSettings(num_steps=900, noise_std=0.5))
    """Training of the adversary policy in each round."""
    classifier_steps: PositiveInt = 700
    """Number of gradient steps of the classifier in each round."""
    learning_rate: PositiveFloat = 3e-3
    """Peak learning rate of the classifier."""
    imagined_weight: NonNegativeFloat = 0.12
    """Loss weight of the OOD class. It is low, so that only states without support in the data are flagged."""


def train_ood_classifier(model: WorldModel, trajectories: Trajectories, settings: OODTrainingSettings) -> None:
    """Train `model.uncertainty.ood_classifier` to tell an adversary's imagined states from `trajectories`."""
    classifier = model.uncertainty.ood_classifier
    assert classifier is not None
    recorded_observations = model.gather_observations(trajectories, trajectories.get_transition_rows())
    # Replayed actions count as in-distribution. Otherwise the classifier would flag every predicted state.
    inliers = torch.cat([recorded_observations, _replay_recorded_actions(model, trajectories)])
    adversary = model.actor.create_untrained()
    value_head = copy.deepcopy(model.value)
    sample_task = create_reward_task_sampler(model, settings.adversary.uncertainty_penalty)

    outliers = inliers[:0]
    for _ in range(settings.num_steps):
        train_with_ppo("OOD adversary", model, adversary, value_head, sample_task, trajectories, settings.adversary)
        latest_outliers = _roll_out_adversary(model, trajectories, adversary)
        outliers = torch.cat([outliers, latest_outliers])
        compute_loss = partial(
            _compute_classifier_loss, classifier, inliers, outliers, latest_outliers, settings.imagined_weight
        )
        run_optimization(
            "OOD classifier", classifier, compute_loss, settings.classifier_steps, settings.learning_rate, WEIGHT_DECAY
        )


def _compute_classifier_loss(
    classifier: nn.Module, inliers: Tensor, outliers: Tensor, latest_outliers: Tensor, outlier_weight: float
) -> Tensor:
    """Return the weighted logistic loss of a batch with equally many inliers and outliers."""
    synthetic_outliers = _sample_mixed_observations(inliers, SAMPLES_PER_CLASS // 4)
    observations = torch.cat(
        [
            sample_rows(inliers, SAMPLES_PER_CLASS),
            sample_rows(outliers, SAMPLES_PER_CLASS // 2),
            sample_rows(latest_outliers, SAMPLES_PER_CLASS // 4),
            synthetic_outliers,
        ]
    )
    inlier_logits, outlier_logits = classifier(observations.flatten(1)).chunk(2)
    return functional.softplus(inlier_logits).mean() + outlier_weight * functional.softplus(-outlier_logits).mean()


def _sample_mixed_observations(observations: Tensor, num_samples: int) -> Tensor:
    """Sample observations in which one random slot comes from another observation."""
    samples = sample_rows(observations, num_samples)
    sample_indices = torch.arange(num_samples)
    slot_indices = torch.randint(observations.shape[1], (num_samples,))
    source_observations = sample_rows(observations, num_samples)
    samples[sample_indices, slot_indices] = source_observations[sample_indices, slot_indices]
    return samples


@torch.no_grad()
def _replay_recorded_actions(model: WorldModel, trajectories: Trajectories) -> Tensor:
    """Return the observations that the model predicts for recorded actions."""
    start_rows = sample_rows(trajectories.get_transition_rows(), NUM_REPLAY_ROLLOUTS)
    state = model.burn_in_state(trajectories, start_rows)
    rows, valid_mask = trajectories.get_windows(start_rows, REPLAY_HORIZON)
    observations = []
    for action in trajectories.actions[rows]:
        state = model.step(state, action, sample_noise_indices(action)).state
        observations.append(state.observation)
    return torch.stack(observations)[valid_mask > 0]


@torch.no_grad()
def _roll_out_adversary(model: WorldModel, trajectories: Trajectories, adversary: PolicyHead) -> Tensor:
    """Return the observations that `adversary` reaches in imagination from recorded states."""
    start_rows = sample_rows(trajectories.get_transition_rows(), NUM_ADVERSARY_ROLLOUTS)
    state = model.burn_in_state(trajectories, start_rows)
    distribution = create_action_distribution(model.action_codec, ADVERSARY_NOISE_STD)
    observations = []
    for _ in range(ADVERSARY_HORIZON):
        logits = adversary.compute_logits(state.observation)
        action = distribution.convert_to_actions(distribution.sample(logits))
        state = model.step(state, action, sample_noise_indices(action)).state
        observations.append(state.observation)
    return torch.cat(observations)
