"""The reliable horizon of a model, from the accuracy of its slots, rewards and terminations."""

from dataclasses import dataclass

from worldmodel_env.metrics.reliability import OpenLoopRollouts
from worldmodel_env.metrics.signals import (
    Predictions,
    RewardAccuracy,
    Status,
    TerminationAccuracy,
    predict_one_step,
    score_rewards,
    score_terminations,
)
from worldmodel_env.model import Trajectories, WorldModel

DEFAULT_ROLLOUT_STEPS = 10
"""Rollouts are scored over the slot horizon, or over this many steps if that is 0."""


@dataclass(frozen=True)
class SignalAccuracy:
    """The accuracy of rewards and terminations on the same steps."""

    reward: RewardAccuracy
    termination: TerminationAccuracy

    def list_signals(self, status: Status) -> list[str]:
        """Return those of "rewards" and "terminations" that have this `status`."""
        statuses = {"rewards": self.reward.status, "terminations": self.termination.status}
        return [name for name in statuses if statuses[name] == status]


@dataclass(frozen=True)
class Diagnostics:
    """The result of `compute_diagnostics`."""

    reliable_horizon: int
    """Number of steps for which slots, rewards and terminations are all accurate."""
    slot_horizon: int
    """Number of steps for which the slots are accurate."""
    one_step: SignalAccuracy
    """Accuracy of one-step predictions, on every recorded transition."""
    rollout_steps: int
    """Number of leading rollout steps that `rollout` covers."""
    rollout: SignalAccuracy
    """Accuracy in open-loop rollouts."""


def compute_diagnostics(
    model: WorldModel, trajectories: Trajectories, rollouts: OpenLoopRollouts, has_rewards: bool
) -> Diagnostics:
    """Compute a model's reliable horizon on recorded episodes.

    Args:
        model: The evaluated model.
        trajectories: The episodes, encoded by `model`.
        rollouts: The result of `replay_actions(model, trajectories)`.
        has_rewards: Whether the episodes recorded rewards.
    """

    def score_signals(predictions: Predictions) -> SignalAccuracy:
        return SignalAccuracy(
            reward=score_rewards(model, predictions, has_rewards),
            termination=score_terminations(model, predictions),
        )

    one_step = score_signals(predict_one_step(model, trajectories))
    slot_horizon = rollouts.slot_horizon
    reliable_horizon = 0 if one_step.list_signals("inaccurate") else slot_horizon
    # `one_step` already covers a horizon of 1, on every transition instead of on the rollouts' starts only.
    while reliable_horizon > 1:
        accuracy = score_signals(rollouts.get_predictions(reliable_horizon))
        if not accuracy.list_signals("inaccurate"):
            break
        reliable_horizon -= 1

    rollout_steps = slot_horizon or min(DEFAULT_ROLLOUT_STEPS, len(rollouts.slot_errors))
    return Diagnostics(
        reliable_horizon=reliable_horizon,
        slot_horizon=slot_horizon,
        one_step=one_step,
        rollout_steps=rollout_steps,
        rollout=score_signals(rollouts.get_predictions(rollout_steps)),
    )
