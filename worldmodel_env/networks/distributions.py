"""Action distributions of stochastic policies.

Densities and entropies come from `torch.distributions`, without argument validation, which is slow and would
preempt the divergence check. Its `sample` methods use the generator of the parameters' device, so the noise is
sampled here from the CPU generator: a seed then gives the same samples on every device.
"""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn
from torch.distributions import Categorical, Normal

from worldmodel_env.networks.action_codec import ActionCodec

SATURATION_THRESHOLD = 2.5
"""Magnitude of a Gaussian mean above which tanh is so flat that noise no longer changes the action."""


class ActionDistribution(nn.Module, ABC):
    """A distribution over encoded actions, parameterized by a policy's logits of shape (..., action_dim)."""

    @abstractmethod
    def sample(self, logits: Tensor) -> Tensor:
        """Return samples of shape (..., action_dim)."""

    @abstractmethod
    def convert_to_actions(self, samples: Tensor) -> Tensor:
        """Map samples to encoded actions of the same shape."""

    @abstractmethod
    def compute_log_prob(self, logits: Tensor, samples: Tensor) -> Tensor:
        """Return the log-probability of `samples`, summed over the action components, shape (...)."""

    @abstractmethod
    def compute_entropy_bonus(self, logits: Tensor) -> Tensor:
        """Return a scalar exploration bonus, averaged over the batch."""


class SquashedGaussianDistribution(ActionDistribution):
    """A diagonal Gaussian with a learned, state-independent standard deviation. The action is tanh of a sample.

    Log-probabilities are those of the samples. The Jacobian of tanh would cancel in a probability ratio.

    Args:
        action_dim: Number of action components.
        initial_std: Initial standard deviation of the samples.
    """

    def __init__(self, action_dim: int, initial_std: float) -> None:
        super().__init__()
        self.log_std = nn.Parameter(torch.full((action_dim,), initial_std).log())

    def sample(self, logits: Tensor) -> Tensor:
        """Sample from the Gaussian with mean `logits`, before tanh."""
        return logits + self.log_std.exp() * torch.randn(logits.shape).to(logits)

    def convert_to_actions(self, samples: Tensor) -> Tensor:
        """Squash `samples` to [-1, 1] with tanh."""
        return samples.tanh()

    def compute_log_prob(self, logits: Tensor, samples: Tensor) -> Tensor:
        """Return the Gaussian log-density of `samples` before tanh, summed over the last axis."""
        return Normal(logits, self.log_std.exp(), validate_args=False).log_prob(samples).sum(-1)

    def compute_entropy_bonus(self, logits: Tensor) -> Tensor:
        """Return the entropy per component, up to a constant, minus a penalty on saturated means.

        A standard deviation above 1 gets no further bonus, because tanh maps the extra noise to the bounds.
        """
        entropy = self.log_std.clamp(max=0).mean()
        saturation_penalty = (logits.abs() - SATURATION_THRESHOLD).relu().square().mean()
        return entropy - saturation_penalty


class MultiCategoricalDistribution(ActionDistribution):
    """An independent categorical distribution per action component. Samples are one-hot encoded actions.

    Args:
        action_codec: The codec of a discrete action space. Its padding has zero probability.
    """

    def __init__(self, action_codec: ActionCodec) -> None:
        super().__init__()
        self.action_codec = action_codec

    def sample(self, logits: Tensor) -> Tensor:
        """Sample one-hot actions from `logits` with the Gumbel-max trick."""
        gumbel_noise = -torch.empty(logits.shape).exponential_().log()
        return self.action_codec.argmax_one_hot(logits + gumbel_noise.to(logits))

    def sample_straight_through(self, logits: Tensor) -> Tensor:
        """Return one-hot samples, shape (..., action_dim), that have the gradient of the probabilities."""
        probabilities = self.action_codec.mask_logits(logits).softmax(-1)
        return self.sample(logits.detach()) + (probabilities - probabilities.detach()).flatten(-2)

    def convert_to_actions(self, samples: Tensor) -> Tensor:
        """Return `samples`, which are already encoded actions."""
        return samples

    def compute_log_prob(self, logits: Tensor, samples: Tensor) -> Tensor:
        """Return the log-probability of the one-hot `samples`, summed over the action components."""
        choices = samples.unflatten(-1, (-1, self.action_codec.max_choices)).argmax(-1)
        return self._create_categorical(logits).log_prob(choices).sum(-1)

    def compute_entropy_bonus(self, logits: Tensor) -> Tensor:
        """Return the mean entropy of the joint distribution, in nats."""
        return self._create_categorical(logits).entropy().sum(-1).mean()

    def _create_categorical(self, logits: Tensor) -> Categorical:
        return Categorical(logits=self.action_codec.mask_logits(logits), validate_args=False)


def create_action_distribution(action_codec: ActionCodec, initial_std: float) -> ActionDistribution:
    """Create the distribution for an action space, on the device of its codec.

    Args:
        action_codec: The codec of the action space.
        initial_std: Initial standard deviation before tanh. Discrete spaces ignore it.
    """
    if action_codec.spec.is_discrete:
        return MultiCategoricalDistribution(action_codec)
    distribution = SquashedGaussianDistribution(action_codec.spec.size, initial_std)
    return distribution.to(action_codec.low.device)
