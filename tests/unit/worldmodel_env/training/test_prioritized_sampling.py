import pytest
import torch

from worldmodel_env.model import sample_rows
from worldmodel_env.training.optimization import fork_seeded_rng
from worldmodel_env.training.prioritized_sampling import PrioritizedSampler

ROWS = torch.tensor([2, 3, 7, 8])


def compute_frequencies(sampler):
    with fork_seeded_rng(0):
        batch = sampler.sample_batch(4000)
    assert batch.shape == (4000,)
    assert torch.isin(batch, ROWS).all()
    return (batch.bincount(minlength=9)[ROWS] / len(batch)).tolist()


@pytest.mark.parametrize("fraction", [0.0, 0.5, 1.0])
def test_only_the_prioritized_fraction_follows_the_priorities(fraction):
    sampler = PrioritizedSampler(ROWS, fraction)
    sampler.update_priorities(torch.tensor([7]), torch.tensor([1.0]))
    uniform_frequency = (1 - fraction) / 4
    expected = [uniform_frequency, uniform_frequency, uniform_frequency + fraction, uniform_frequency]
    assert compute_frequencies(sampler) == pytest.approx(expected, abs=0.03)


def test_sampling_is_uniform_before_any_update():
    assert compute_frequencies(PrioritizedSampler(ROWS, 1.0)) == pytest.approx([0.25] * 4, abs=0.03)


def test_latest_priority_replaces_the_previous_and_keeps_no_graph():
    sampler = PrioritizedSampler(ROWS, 1.0)
    sampler.update_priorities(ROWS, torch.tensor([9.0, 0.0, 0.0, 0.0]))
    sampler.update_priorities(ROWS, torch.tensor([0.0, 1.0, 0.0, 2.0], requires_grad=True))
    assert compute_frequencies(sampler) == pytest.approx([0, 1 / 3, 0, 2 / 3], abs=0.03)
    assert not sampler.priorities.requires_grad


def test_fraction_below_one_sample_is_uniform_sampling():
    with fork_seeded_rng(0):
        batch = PrioritizedSampler(ROWS, 0.01).sample_batch(20)
    with fork_seeded_rng(0):
        expected = sample_rows(ROWS, 20)
    assert torch.equal(batch, expected)
