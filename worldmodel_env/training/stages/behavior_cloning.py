"""Behavior cloning of the best recorded episodes."""

import torch
from torch import Tensor

from worldmodel_env.model import Trajectories, WorldModel, sample_rows
from worldmodel_env.training.optimization import run_optimization
from worldmodel_env.validation import (
    BatchSize,
    NonNegativeFloat,
    PositiveFloat,
    PositiveFraction,
    PositiveInt,
    validated_dataclass,
)


@validated_dataclass
class BehaviorCloningSettings:
    """Training of the cloned policy, which also initializes the actor."""

    num_steps: PositiveInt = 2500
    """Number of gradient steps."""
    batch_size: BatchSize = 256
    """Number of transitions per gradient step."""
    learning_rate: PositiveFloat = 3e-3
    """Peak learning rate."""
    weight_decay: NonNegativeFloat = 0.1
    """AdamW's weight decay."""
    best_fraction: PositiveFraction = 0.25
    """Fraction of the transitions to clone, from episodes that are ranked by final success and then by return."""


def train_cloned_policy(model: WorldModel, trajectories: Trajectories, settings: BehaviorCloningSettings) -> float:
    """Train `model.cloned_policy` on the best episodes of `trajectories`, and return the final loss."""
    best_rows = _select_best_rows(trajectories, settings.best_fraction)

    def compute_loss() -> Tensor:
        rows = sample_rows(best_rows, settings.batch_size)
        logits = model.cloned_policy.compute_logits(model.gather_observations(trajectories, rows))
        return model.action_codec.compute_action_loss(logits, trajectories.actions[rows]).mean()

    return run_optimization(
        "cloned policy",
        model.cloned_policy,
        compute_loss,
        settings.num_steps,
        settings.learning_rate,
        settings.weight_decay,
    )


def _select_best_rows(trajectories: Trajectories, fraction: float) -> Tensor:
    episode_indices = trajectories.get_episode_indices()
    num_episodes = int(episode_indices[-1]) + 1
    returns = trajectories.rewards.new_zeros(num_episodes).index_add(0, episode_indices, trajectories.rewards)
    is_final_success = trajectories.success & (trajectories.steps_remaining == 1)
    success_bonuses = torch.zeros_like(returns)
    success_bonuses[episode_indices[is_final_success]] = num_episodes
    return_ranks = returns.argsort().argsort()
    episode_scores = return_ranks + success_bonuses

    rows = trajectories.get_transition_rows()
    ranking = episode_scores[episode_indices[rows]].argsort(descending=True)
    num_selected = max(1, round(fraction * len(rows)))
    return rows[ranking[:num_selected]]
