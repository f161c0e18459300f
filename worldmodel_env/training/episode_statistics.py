"""Statistics of the training episodes that a model stores. `columns` is the result of `encode_episodes`."""

from dataclasses import replace

import torch
from torch import Tensor

from worldmodel_env.model import ModelCard
from worldmodel_env.training.stage_cache import Tensors

MIN_REWARD_SCALE = 1e-6


def compute_reward_normalization(columns: Tensors) -> tuple[Tensor, Tensor]:
    """Return the scalar mean and scale that standardize rewards. The scale is 1 if nothing varies."""
    rewards = _select_rewards(columns)
    # Each termination counts as a reward of 0. That is the only variation in an env with a constant reward.
    terminal_rewards = rewards.new_zeros(int(columns["terminated"].sum()))
    scale = torch.cat([rewards, terminal_rewards]).std(correction=0)
    return rewards.mean(), scale.where(scale > MIN_REWARD_SCALE, 1.0)


def update_card_statistics(card: ModelCard, columns: Tensors) -> ModelCard:
    """Return a copy of `card` whose statistics also cover the episodes in `columns`."""
    rewards = _select_rewards(columns)
    reward_bounds = [float(rewards.min()), float(rewards.max()), *(card.reward_range or ())]
    return replace(
        card,
        source=replace(card.source, time_limit=_infer_time_limit(card, columns)),
        reward_range=(min(reward_bounds), max(reward_bounds)),
        longest_episode_steps=max(card.longest_episode_steps, int(columns["step_index"].max())),
        can_terminate=card.can_terminate or bool(columns["terminated"].any()),
        has_success=card.has_success or bool(columns["has_success"].any()),
        num_real_steps=card.num_real_steps + len(rewards),
    )


def _select_rewards(columns: Tensors) -> Tensor:
    """Return one reward per step, without the padding at each episode's last frame."""
    return columns["rewards"][columns["steps_remaining"] > 0]


def _infer_time_limit(card: ModelCard, columns: Tensors) -> int | None:
    """Return the length at which the recorded env truncates, which is below its TimeLimit if it has its own limit."""
    if card.source.time_limit is None:
        return None
    is_last_step = columns["steps_remaining"] == 1
    lengths = columns["step_index"][is_last_step] + 1
    max_length = max(card.longest_episode_steps, int(lengths.max()))
    truncated_lengths = lengths[~columns["terminated"][is_last_step]]
    if len(truncated_lengths) > 1 and bool((truncated_lengths == max_length).all()):
        return max_length
    return max(card.source.time_limit, max_length)
