from types import SimpleNamespace

import numpy as np
import pytest

from collectors.results import EpisodeResult, summarize_results


@pytest.mark.parametrize(
    ("success_flags", "expected_success"),
    [(None, None), (np.array([False, False, True]), True), (np.array([False, True, False]), False)],
)
def test_result_has_the_return_and_the_success_of_the_last_step(success_flags, expected_success):
    episode = SimpleNamespace(steps=3, rewards=np.float32([1, 2, 4]), success=success_flags)
    assert EpisodeResult.from_episode(episode, 0.5) == EpisodeResult(3, 7.0, 4.0, expected_success, 0.5)


def test_summary_has_the_means_and_the_wilson_interval():
    results = [EpisodeResult(5, float(index), -2.0 * index, index < 8) for index in range(10)]
    assert summarize_results(results) == {
        "episodes": 10,
        "success_rate": 0.8,
        "success_interval": pytest.approx([0.4902, 0.9433], abs=1e-4),
        "mean_return": 4.5,
        "mean_last_reward": -9.0,
    }


def test_summary_has_no_success_rate_without_success_flags():
    summary = summarize_results([EpisodeResult(5, 1.0, 0.0, None)])
    assert summary["success_rate"] is None
    assert summary["success_interval"] is None


def test_episode_without_a_success_flag_counts_as_a_failure_if_others_have_one():
    results = [EpisodeResult(5, 1.0, 0.0, None), EpisodeResult(5, 1.0, 0.0, True)]
    assert summarize_results(results)["success_rate"] == 0.5
