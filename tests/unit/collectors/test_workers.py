from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from collectors.workers import MAX_SEEDS_PER_JOB, map_seeds, split_seeds
from worldmodel_env.errors import UserError


@given(num_seeds=st.integers(1, 500), num_workers=st.integers(1, 16))
def test_jobs_partition_the_seeds_in_order_with_balanced_sizes(num_seeds, num_workers):
    seeds = range(100, 100 + num_seeds)
    jobs = split_seeds(seeds, num_workers)
    job_sizes = [len(job) for job in jobs]
    assert [seed for job in jobs for seed in job] == list(seeds)
    assert max(job_sizes) <= MAX_SEEDS_PER_JOB
    assert max(job_sizes) - min(job_sizes) <= 1


@pytest.mark.parametrize(("num_seeds", "expected_num_jobs"), [(3, 3), (4, 4), (100, 4), (101, 8)])
def test_four_workers_get_equal_numbers_of_nonempty_jobs(num_seeds, expected_num_jobs):
    assert len(split_seeds(range(num_seeds), 4)) == expected_num_jobs


def test_jobs_hold_python_integers_as_gymnasium_requires():
    assert type(split_seeds(range(3), 1)[0][0]) is int


def test_single_worker_reuses_one_env_and_closes_it():
    make_env = mock.Mock()
    assert list(map_seeds(make_env, lambda env, seed: 2 * seed, [3, 1, 2], 1, "test")) == [6, 2, 4]
    make_env.assert_called_once()
    make_env.return_value.close.assert_called_once()


def test_exception_names_the_seed_and_closes_the_env():
    make_env = mock.Mock()
    with pytest.raises(ZeroDivisionError, match="seed 0"):
        list(map_seeds(make_env, lambda env, seed: 1 / seed, [1, 0], 1, "test"))
    make_env.return_value.close.assert_called_once()


def test_zero_workers_is_rejected():
    with pytest.raises(UserError, match=r"workers.*got 0"):
        map_seeds(mock.Mock(), mock.Mock(), [0], 0, "test")
