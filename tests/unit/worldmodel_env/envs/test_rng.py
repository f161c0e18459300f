"""The counter-based RNG streams."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from worldmodel_env.envs.rng import CounterRNG


def sample_episode(rng, num_steps=4):
    indices = np.arange(len(rng.keys))
    samples = [rng.start_episodes(indices)]
    samples += [rng.sample(np.full(len(indices), counter)) for counter in range(1, num_steps)]
    return np.stack(samples, axis=1)


def create_rng(seeds):
    rng = CounterRNG(len(seeds))
    rng.seed(seeds)
    return rng


@given(seeds=st.lists(st.integers(0, 2**70), min_size=2, max_size=5))
def test_stream_does_not_depend_on_other_envs(seeds):
    batch_rng = create_rng(seeds)
    single_rng = create_rng(seeds[-1:])
    batch_rng.start_episodes(np.array([0]))
    for _ in range(2):
        np.testing.assert_array_equal(sample_episode(batch_rng)[-1], sample_episode(single_rng)[0])


def test_none_seed_keeps_stream():
    rng = create_rng([1, 2])
    rng.seed([None, 3])
    np.testing.assert_array_equal(sample_episode(rng), sample_episode(create_rng([1, 3])))


def test_samples_are_distinct_and_uniform_over_seeds_episodes_and_steps():
    rng = create_rng(range(50))
    samples = np.concatenate([sample_episode(rng, 10) for _ in range(10)]).ravel()
    assert len(np.unique(samples)) == 5000
    assert stats.kstest(samples / 2**63, "uniform").pvalue > 0.01


def test_negative_seed_is_rejected():
    with pytest.raises(ValueError, match="got -1"):
        create_rng([-1])
