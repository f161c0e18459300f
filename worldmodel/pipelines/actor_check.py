"""Tests the actor of a fitted model: its real return against a random policy's, and against its imagined return."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import stats

from worldmodel_env.model import ModelCard, WorldModel

CONFIDENCE_LEVEL = 0.95
MAX_RELATIVE_RETURN_ERROR = 0.3
"""Maximum difference between the imagined and the real mean return, relative to the scale of the returns."""
REMEDY = "Fit again with more --episodes or --rounds, and find the cause with worldmodel evaluate."


def compute_margin_of_error(values: np.ndarray) -> float:
    """Return the one-sided Student's t margin of error of the mean of 2 or more `values`."""
    critical_value = stats.t.ppf(CONFIDENCE_LEVEL, df=len(values) - 1)
    return float(critical_value * values.std(ddof=1) / math.sqrt(len(values)))


def diagnose_actor(
    model: WorldModel, actor_returns: Sequence[float], random_returns: Sequence[float], imagined_return: float
) -> dict[str, Any]:
    """Decide whether a fitted model failed.

    It failed if its actor does not beat the random policy in a paired one-sided t-test, or if the actor's imagined
    and real mean returns disagree.

    Args:
        model: The fitted model.
        actor_returns: Real returns of its actor, for 2 or more seeds.
        random_returns: Real returns of the random policy, for the same seeds in the same order.
        imagined_return: Mean return of the actor in imagination.

    Returns:
        "failed", a bool, and "verdict", a list with one message per finding.
    """
    real_returns = np.asarray(actor_returns, float)
    improvements = real_returns - random_returns
    real_mean = float(real_returns.mean())
    random_mean = float(np.mean(random_returns))
    margin = compute_margin_of_error(improvements)
    comparison = (
        f"its mean real return is {real_mean:.4g}, and that of random play {random_mean:.4g} "
        f"(difference {improvements.mean():.3g} +/- {margin:.3g} over {len(real_returns)} seeds)"
    )
    missing_objective = _explain_missing_objective(model.card)
    failures = []
    notes = []
    if improvements.mean() > margin and not math.isclose(real_mean, random_mean, rel_tol=1e-6):
        notes.append(f"The actor is better than random play: {comparison}.")
    elif missing_objective is not None:
        notes.append(f"The actor had nothing to learn, because {missing_objective}: {comparison}.")
    else:
        failures.append(f"The actor is no better than random play: {comparison}.")

    # The scale of a single reward is a lower bound, so that two returns near zero do not count as far apart.
    return_scale = max(abs(real_mean), abs(random_mean), abs(imagined_return), float(model.reward_scale))
    tolerance = MAX_RELATIVE_RETURN_ERROR * return_scale + compute_margin_of_error(real_returns)
    if abs(imagined_return - real_mean) > tolerance:
        failures.append(
            f"The actor's imagined and real mean returns are far apart: {imagined_return:.4g} imagined, "
            f"{real_mean:.4g} real."
        )
    if failures:
        return {"failed": True, "verdict": [f"The model failed. {' '.join(failures)} {REMEDY}", *notes]}
    return {"failed": False, "verdict": notes}


def _explain_missing_objective(card: ModelCard) -> str | None:
    """Return why all policies have the same return on the recorded episodes, or None if they can differ."""
    if card.actions.low == card.actions.high:
        return "the env has only one action"
    if card.reward_range is None:
        return None
    min_reward, max_reward = card.reward_range
    if min_reward != max_reward:
        return None
    # With a constant nonzero reward, the episode length determines the return.
    if card.can_terminate and min_reward != 0:
        return None
    return f"every recorded reward is {min_reward:g} (if rewards are sparse, record with a --policy that reaches them)"
