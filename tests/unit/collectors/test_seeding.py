import itertools
import random

import numpy as np
import pytest
import torch

from collectors.seeding import GlobalRandomStream, create_rng

PURPOSES = ("random", "wandering", "decoy", "probing", "blind", "mixed", "noise")


def sample_global_rngs():
    return random.random(), np.random.rand(), float(torch.rand(()))


def test_stream_is_the_one_that_recorded_the_released_episodes():
    expected = np.random.default_rng([7, 100, 101, 99, 111, 121]).random(4)
    np.testing.assert_array_equal(create_rng(7, "decoy").random(4), expected)


def test_streams_of_different_purposes_seeds_and_the_env_are_uncorrelated():
    rngs = [create_rng(seed, purpose) for seed, purpose in itertools.product((0, 1), PURPOSES)]
    rngs.append(np.random.default_rng(0))
    correlations = np.corrcoef([rng.random(4000) for rng in rngs])
    np.testing.assert_allclose(correlations, np.eye(len(rngs)), atol=0.07)


def test_global_stream_continues_across_activations():
    with GlobalRandomStream(3, "env").activate():
        expected = [sample_global_rngs(), sample_global_rngs()]
    stream = GlobalRandomStream(3, "env")
    for expected_samples in expected:
        with stream.activate():
            assert sample_global_rngs() == expected_samples
        sample_global_rngs()


def test_nested_stream_does_not_advance_the_outer_stream():
    with GlobalRandomStream(3, "env").activate():
        expected = sample_global_rngs()
    with GlobalRandomStream(3, "env").activate():
        with GlobalRandomStream(3, "policy").activate():
            policy_samples = sample_global_rngs()
        assert sample_global_rngs() == expected
    assert set(policy_samples).isdisjoint(expected)


def test_global_state_is_restored_after_an_exception():
    state = random.getstate()
    with pytest.raises(KeyError), GlobalRandomStream(0, "env").activate():
        raise KeyError
    assert random.getstate() == state
