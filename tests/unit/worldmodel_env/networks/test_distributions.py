import math

import numpy as np
import pytest
import torch
from gymnasium import spaces

from worldmodel_env.networks import ActionCodec
from worldmodel_env.networks.distributions import create_action_distribution
from worldmodel_env.spaces import ActionSpec

BOX = spaces.Box(-2, 2, (2,), np.float32)
MULTI_DISCRETE = spaces.MultiDiscrete([2, 3])
# The third entry is padding. Its logit is the largest, so that a missing mask changes every result.
CATEGORICAL_LOGITS = torch.tensor([0.25, 0.75, 50.0, 0.2, 0.3, 0.5]).log()
PROBABILITIES = torch.tensor([0.25, 0.75, 0.0, 0.2, 0.3, 0.5])


@pytest.fixture(autouse=True)
def seed_generator():
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        yield


def create_distribution(space, initial_std=0.5):
    return create_action_distribution(ActionCodec(ActionSpec.from_space(space)), initial_std)


def test_gaussian_samples_have_the_given_mean_and_std_and_actions_are_squashed():
    distribution = create_distribution(BOX)
    mean = torch.tensor([-1.0, 2.0])
    samples = distribution.sample(mean.expand(10_000, 2))
    torch.testing.assert_close(samples.mean(0), mean, atol=0.02, rtol=0)
    torch.testing.assert_close(samples.std(0), torch.full((2,), 0.5), atol=0.02, rtol=0)
    assert torch.equal(distribution.convert_to_actions(samples), samples.tanh())


def test_gaussian_log_prob_is_the_joint_density_and_trains_the_std():
    distribution = create_distribution(BOX)
    log_prob = distribution.compute_log_prob(torch.tensor([[1.0, 0.0]]), torch.tensor([[1.0, 1.0]]))
    log_prob.backward()
    assert log_prob.item() == pytest.approx(-2 - math.log(2 * math.pi * 0.5**2))
    assert distribution.log_std.grad.tolist() == pytest.approx([-1, 3])


@pytest.mark.parametrize(("std", "mean", "expected"), [(0.5, 2.0, math.log(0.5)), (3.0, 0.0, 0.0), (1.0, -4.5, -4.0)])
def test_gaussian_entropy_bonus_is_capped_and_penalizes_saturation(std, mean, expected):
    bonus = create_distribution(BOX, std).compute_entropy_bonus(torch.full((3, 2), mean))
    assert bonus.item() == pytest.approx(expected)


def test_categorical_samples_follow_the_probabilities_and_exclude_padding():
    distribution = create_distribution(MULTI_DISCRETE)
    actions = distribution.convert_to_actions(distribution.sample(CATEGORICAL_LOGITS.expand(10_000, 6)))
    torch.testing.assert_close(actions.mean(0), PROBABILITIES, atol=0.02, rtol=0)
    assert not actions[:, 2].any()


def test_categorical_log_prob_and_entropy_are_summed_over_components():
    distribution = create_distribution(MULTI_DISCRETE)
    logits = CATEGORICAL_LOGITS.expand(2, 6)
    samples = torch.tensor([[0.0, 1, 0, 1, 0, 0], [1, 0, 0, 0, 0, 1]])
    assert distribution.compute_log_prob(logits, samples).exp().tolist() == pytest.approx([0.75 * 0.2, 0.25 * 0.5])
    torch.testing.assert_close(distribution.compute_entropy_bonus(logits), torch.special.entr(PROBABILITIES).sum())


def test_straight_through_sample_is_one_hot_with_the_softmax_gradient():
    logits = CATEGORICAL_LOGITS[None].clone().requires_grad_()
    sample = create_distribution(MULTI_DISCRETE).sample_straight_through(logits)
    sample[0, 0].backward()
    assert sorted(sample[0].tolist()) == [0, 0, 0, 0, 1, 1]
    assert logits.grad[0].tolist() == pytest.approx([0.25 * 0.75, -0.25 * 0.75, 0, 0, 0, 0])


def test_nan_logits_reach_the_loss_so_that_divergence_is_reported():
    sample = create_distribution(MULTI_DISCRETE).sample_straight_through(torch.full((1, 6), math.nan))
    assert sample.isnan().any()


@pytest.mark.parametrize(("space", "action_dim"), [(BOX, 2), (MULTI_DISCRETE, 6)])
def test_sampling_uses_the_cpu_generator_on_another_device(space, action_dim):
    initial_state = torch.get_rng_state()
    create_distribution(space).sample(torch.zeros(4, action_dim))
    expected_state = torch.get_rng_state()
    torch.set_rng_state(initial_state)
    create_distribution(space).to("meta").sample(torch.zeros(4, action_dim, device="meta"))
    assert torch.equal(torch.get_rng_state(), expected_state)
