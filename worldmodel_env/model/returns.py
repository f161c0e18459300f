"""Uncertainty penalties and discounted returns."""

from torch import Tensor
from torch.nn import functional

DEFAULT_UNCERTAINTY_PENALTY = 1.0
"""In standard deviations of the recorded rewards, per unit of excess uncertainty."""


def compute_excess_uncertainty(uncertainty: Tensor) -> Tensor:
    """Return the epistemic uncertainty above 1, which is its 90th percentile on recorded steps.

    Only this excess is penalized. A penalty on in-distribution steps would teach agents not to move.
    """
    return functional.relu(uncertainty - 1)


def compute_discounted_return(
    rewards: Tensor, terminated: Tensor, discount: float, terminal_value: Tensor | None = None
) -> Tensor:
    """Compute the expected n-step return.

    Args:
        rewards: Shape (batch, time).
        terminated: The probability that each step terminates the episode, shape (batch, time).
        discount: The discount factor, in [0, 1).
        terminal_value: The value after the last step times (1 - discount), shape (batch,). None means 0.

    Returns:
        Shape (batch,).
    """
    weights = functional.pad(discount * (1 - terminated), (1, 0), value=1.0).cumprod(1)
    discounted_return = (weights[:, :-1] * rewards).sum(1)
    if terminal_value is None:
        return discounted_return
    return discounted_return + weights[:, -1] * terminal_value / (1 - discount)
