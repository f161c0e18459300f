"""Results of real episodes, and their summary statistics."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from worldmodel_env.episodes import Episode


@dataclass(frozen=True)
class EpisodeResult:
    """The scalar results of one episode."""

    num_steps: int
    """The episode's length."""

    total_reward: float
    """The undiscounted return."""

    last_reward: float
    """The reward of the last step."""

    success: bool | None
    """`info["is_success"]` at the last step, or None if the env does not report it."""

    policy_seconds: float = 0.0
    """Total time in which the policy selected actions."""

    @classmethod
    def from_episode(cls, episode: Episode, policy_seconds: float = 0.0) -> EpisodeResult:
        """Compute the results of an episode that has rewards."""
        assert episode.rewards is not None
        return cls(
            num_steps=episode.steps,
            total_reward=float(episode.rewards.sum()),
            last_reward=float(episode.rewards[-1]),
            success=None if episode.success is None else bool(episode.success[-1]),
            policy_seconds=policy_seconds,
        )


def summarize_results(results: Sequence[EpisodeResult]) -> dict[str, Any]:
    """Compute the summary statistics of one or more episodes.

    Returns:
        "episodes", "mean_return", "mean_last_reward", "success_rate" and its 95% Wilson interval
        "success_interval". The last two are None if no episode reports success or failure.
    """
    from scipy.stats import binomtest  # A top-level import would cost each worker half a second.

    success_rate = None
    success_interval = None
    if any(result.success is not None for result in results):
        num_successes = sum(1 for result in results if result.success)
        binomial_test = binomtest(num_successes, len(results))
        success_rate = float(binomial_test.statistic)
        success_interval = [float(bound) for bound in binomial_test.proportion_ci(method="wilson")]
    return {
        "episodes": len(results),
        "success_rate": success_rate,
        "success_interval": success_interval,
        "mean_return": float(np.mean([result.total_reward for result in results])),
        "mean_last_reward": float(np.mean([result.last_reward for result in results])),
    }
