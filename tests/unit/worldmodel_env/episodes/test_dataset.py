import numpy as np
import pytest

from support.clips import create_gray_ramp
from worldmodel_env.episodes import Episode, Episodes, Source
from worldmodel_env.episodes.store import get_episode_path, write_episode
from worldmodel_env.errors import UserError
from worldmodel_env.spaces import ActionSpec


def write_seeded_episode(directory, seed, **source_fields):
    rewards = np.full(2, seed, np.float32)
    episode = Episode(create_gray_ramp(3), rewards=rewards, seed=seed, source=Source(**source_fields))
    write_episode(episode, get_episode_path(directory, seed))


def test_episodes_are_ordered_and_filtered_by_seed(tmp_path):
    for seed in (10, 2, 7):
        write_seeded_episode(tmp_path, seed)
    (tmp_path / ".partial.h5").touch()
    assert [episode.seed for episode in Episodes(tmp_path)] == [2, 7, 10]
    assert [episode.seed for episode in Episodes(tmp_path)[1:]] == [7, 10]
    assert [episode.seed for episode in Episodes(tmp_path, seeds=[10, 3, 2])] == [2, 10]


def test_partial_reads_match_episode(tmp_path):
    write_seeded_episode(tmp_path, 3)
    episodes = Episodes(tmp_path)
    assert episodes.read_return(0) == 6
    np.testing.assert_array_equal(episodes.read_frames(0, slice(1, 3)), create_gray_ramp(3)[1:])


def test_common_source_merges_action_bounds_and_time_limits(tmp_path):
    write_seeded_episode(tmp_path, 0, actions=ActionSpec.from_bounds([-2], [0], "Box"), time_limit=5)
    write_seeded_episode(tmp_path, 1, actions=ActionSpec.from_bounds([-1], [3], "Box"), time_limit=9)
    source = Episodes(tmp_path).get_common_source()
    assert source.actions == ActionSpec.from_bounds([-2], [3], "Box")
    assert source.time_limit == 9


def test_common_source_rejects_different_envs(tmp_path):
    write_seeded_episode(tmp_path, 0, env_id="A-v0")
    write_seeded_episode(tmp_path, 1, env_id="B-v0")
    with pytest.raises(UserError, match=r"000000001\.h5 and .*000000000\.h5 differ"):
        Episodes(tmp_path).get_common_source()
