import numpy as np
import pytest
import torch

from worldmodel_env.episodes import Episode, Source
from worldmodel_env.model import Architecture, ModelCard
from worldmodel_env.spaces import NO_ACTIONS
from worldmodel_env.training.encoding import build_step_columns
from worldmodel_env.training.episode_statistics import compute_reward_normalization, update_card_statistics


def create_card(time_limit=20):
    source = Source(time_limit=time_limit)
    return ModelCard(architecture=Architecture(), source=source, actions=NO_ACTIONS, frame_size=112, proprio_size=0)


def create_episode(rewards, is_terminated):
    terminated = np.zeros(len(rewards), bool)
    terminated[-1] = is_terminated
    frames = np.zeros((len(rewards) + 1, 1, 1, 3), np.uint8)
    return Episode(frames, rewards=np.array(rewards, np.float32), terminated=terminated)


def create_columns(truncated_lengths=(), terminated_lengths=(), reward=1.0):
    episodes = [create_episode([reward] * length, is_terminated=False) for length in truncated_lengths]
    episodes += [create_episode([reward] * length, is_terminated=True) for length in terminated_lengths]
    episode_columns = [build_step_columns(episode) for episode in episodes]
    columns = {name: torch.cat([entry[name] for entry in episode_columns]) for name in episode_columns[0]}
    return columns | {"has_success": torch.zeros(len(episodes), dtype=torch.bool)}


@pytest.mark.parametrize(
    ("truncated_lengths", "terminated_lengths", "expected"),
    [
        pytest.param([20, 20], [4], 20, id="truncated by TimeLimit"),
        pytest.param([6, 6], [4], 6, id="env truncates itself below its TimeLimit"),
        pytest.param([], [3, 5, 5], 20, id="all episodes terminate early"),
        pytest.param([6], [4], 20, id="one truncation is no evidence"),
        pytest.param([5, 6], [], 20, id="truncation lengths vary"),
        pytest.param([6, 6], [9], 20, id="a terminated episode is longer"),
        pytest.param([25], [], 25, id="an episode exceeds the TimeLimit"),
    ],
)
def test_time_limit_is_inferred_from_truncations(truncated_lengths, terminated_lengths, expected):
    card = update_card_statistics(create_card(), create_columns(truncated_lengths, terminated_lengths))
    assert card.source.time_limit == expected


def test_unknown_time_limit_stays_unknown():
    card = update_card_statistics(create_card(time_limit=None), create_columns([6, 6]))
    assert card.source.time_limit is None


def test_later_round_of_early_terminations_keeps_the_inferred_time_limit():
    card = update_card_statistics(create_card(), create_columns([6, 6]))
    card = update_card_statistics(card, create_columns(terminated_lengths=[2, 2]))
    assert card.source.time_limit == 6


@pytest.mark.parametrize("reward", [2.0, -2.0])
def test_reward_range_excludes_the_padding_after_each_episode(reward):
    card = update_card_statistics(create_card(), create_columns([3], [2], reward))
    assert card.reward_range == (reward, reward)


def test_statistics_accumulate_over_rounds():
    card = update_card_statistics(create_card(), create_columns(terminated_lengths=[5], reward=3.0))
    card = update_card_statistics(card, create_columns([2], reward=1.0))
    assert card.reward_range == (1.0, 3.0)
    assert card.longest_episode_steps == 5
    assert card.num_real_steps == 7
    assert card.can_terminate


@pytest.mark.parametrize(("terminated_lengths", "expected_scale"), [([], 1.0), ([1], np.std([2, 2, 2, 2, 0]))])
def test_constant_reward_has_a_positive_scale(terminated_lengths, expected_scale):
    mean, scale = compute_reward_normalization(create_columns([3], terminated_lengths, reward=2.0))
    assert mean.item() == 2
    assert scale.item() == pytest.approx(expected_scale)
