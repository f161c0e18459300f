"""Describes the diagnostics of an evaluation in sentences."""

from collections.abc import Callable

import numpy as np

from worldmodel_env.episodes import Episodes
from worldmodel_env.metrics.coverage import compute_uncertain_fraction
from worldmodel_env.metrics.diagnostics import Diagnostics
from worldmodel_env.metrics.merged_objects import find_split_slots
from worldmodel_env.metrics.reliability import MAX_SLOT_ERROR, OpenLoopRollouts
from worldmodel_env.metrics.signals import RewardAccuracy, TerminationAccuracy
from worldmodel_env.model import Trajectories, WorldModel
from worldmodel_env.perception import segment_clip

MIN_OBJECT_IOU = 0.5
"""An object whose slot has a lower intersection over union counts as merged or missed."""
MAX_UNCERTAIN_FRACTION = 0.25
"""If a larger fraction of the steps has high epistemic uncertainty, the episodes are out of distribution."""
MAX_SEGMENTED_EPISODES = 8
MAX_SEGMENTED_FRAMES = 16
"""Frames per episode that are searched for merged objects, if there are no masks."""
DATA_REMEDY = "record more varied episodes, including failures, or use worldmodel fit, which adds on-policy episodes."
SEGMENTATION_REMEDY = "give each object a distinct color, use a fixed camera, and train again."


def build_verdict(
    model: WorldModel,
    episodes: Episodes,
    trajectories: Trajectories,
    replay: OpenLoopRollouts,
    diagnostics: Diagnostics,
    object_ious: dict[str, float] | None,
    num_training_episodes: int,
) -> list[str]:
    """Describe an evaluation.

    Args:
        model: The evaluated model.
        episodes: The episodes that it was evaluated on.
        trajectories: `episodes`, encoded by `model`.
        replay: The open-loop rollouts of `model` on `trajectories`.
        diagnostics: The reliable horizon, and the accuracy of rewards and terminations.
        object_ious: Intersection over union by object name, or None without masks.
        num_training_episodes: How many of `episodes` the model was trained on.

    Returns:
        One paragraph each on the horizon, the segmentation, the data coverage, the rewards and the terminations.
    """
    summary = _describe_horizon(replay, diagnostics)
    untested_signals = diagnostics.one_step.list_signals("untested")
    if diagnostics.reliable_horizon > 0 and untested_signals:
        summary += f" These episodes could not test its {' and '.join(untested_signals)}."
    if num_training_episodes > 0:
        summary += (
            f" {num_training_episodes} of the {len(episodes)} episodes are training episodes, "
            "so all scores are optimistic."
        )
    return [
        summary,
        _describe_segmentation(model, episodes, object_ious),
        _describe_coverage(model, trajectories, diagnostics, num_training_episodes),
        _describe_rewards(diagnostics),
        _describe_terminations(diagnostics),
    ]


def _describe_horizon(replay: OpenLoopRollouts, diagnostics: Diagnostics) -> str:
    horizon = diagnostics.reliable_horizon
    if horizon == 0:
        return f"Do not trust this model: {_explain_zero_horizon(replay, diagnostics)}."
    if horizon == len(replay.slot_errors):
        return (
            f"Trust this model for all {horizon} rollout steps that were tested. "
            "Agents must still be evaluated in the real env."
        )
    if horizon < diagnostics.slot_horizon:
        reason = f"its {' and '.join(diagnostics.rollout.list_signals('inaccurate'))} are inaccurate"
    else:
        reason = _explain_slot_error(replay, horizon)
    unit = "step" if horizon == 1 else "steps"
    return (
        f"Trust this model for {horizon} {unit}. Beyond this reliable horizon, {reason}. "
        f"Keep planning horizons within it, and train agents with horizon={horizon}."
    )


def _explain_zero_horizon(replay: OpenLoopRollouts, diagnostics: Diagnostics) -> str:
    reasons = []
    if diagnostics.slot_horizon == 0:
        reasons.append(_explain_slot_error(replay, 0))
    inaccurate_signals = diagnostics.one_step.list_signals("inaccurate")
    if inaccurate_signals:
        reasons.append(f"its {' and '.join(inaccurate_signals)} are inaccurate even one step ahead")
    return ", and ".join(reasons)


def _explain_slot_error(replay: OpenLoopRollouts, step_index: int) -> str:
    if replay.is_static:
        return "its slots are nearly constant in these episodes, so it cannot outperform copying the last frame"
    if replay.slot_errors[step_index] > MAX_SLOT_ERROR:
        return f"its slot error at step {step_index + 1} exceeds {MAX_SLOT_ERROR:.0%} of the slots' variance"
    return f"at step {step_index + 1} its rollouts are not clearly better than copying the last frame"


def _describe_segmentation(model: WorldModel, episodes: Episodes, object_ious: dict[str, float] | None) -> str:
    if model.encoder.perception.settings.uses_auxiliary_losses:
        return (
            "The camera moves, so the slots are features for control and do not correspond to objects. "
            "Decoded frames have little detail."
        )
    if object_ious:
        missed_objects = [name for name, iou in object_ious.items() if iou < MIN_OBJECT_IOU]
        if not missed_objects:
            return "Every object has a separate slot."
        return (
            f"Slots merged or missed these objects: {', '.join(missed_objects)}. "
            f"To separate them, {SEGMENTATION_REMEDY}"
        )
    merged_slots = _find_merged_slots(model, episodes)
    if merged_slots:
        return (
            f"These slots appear to have merged several objects: {', '.join(map(str, merged_slots))}. "
            f"If so, {SEGMENTATION_REMEDY}"
        )
    return (
        "No slot was found to contain two objects, but these episodes have no ground-truth masks. "
        f"If a slot does, {SEGMENTATION_REMEDY}"
    )


def _find_merged_slots(model: WorldModel, episodes: Episodes) -> list[int]:
    """Return the indices of the slots whose segments have several large connected components."""
    perception = model.encoder.perception
    # Without a background model, slots also segment the background, which is disconnected in general.
    if not perception.settings.extractor.has_background:
        return []
    num_episodes = min(len(episodes), MAX_SEGMENTED_EPISODES)
    clips = (episodes.read_frames(index, slice(MAX_SEGMENTED_FRAMES)) for index in range(num_episodes))
    labels = np.concatenate([segment_clip(perception, clip) for clip in clips])
    return find_split_slots(labels, model.card.num_objects)


def _describe_coverage(
    model: WorldModel, trajectories: Trajectories, diagnostics: Diagnostics, num_training_episodes: int
) -> str:
    uncertain_fraction = compute_uncertain_fraction(model, trajectories)
    finding = (
        f"Epistemic uncertainty is above its threshold on {uncertain_fraction:.0%} of these episodes' steps, "
        "compared with 10% of the training steps."
    )
    if uncertain_fraction > MAX_UNCERTAIN_FRACTION:
        return f"The training distribution is too narrow. {finding} To extend it, {DATA_REMEDY}"
    if diagnostics.reliable_horizon == 0 or diagnostics.rollout.list_signals("inaccurate"):
        return f"{finding} The uncertainty does not detect the errors found here. To reduce them, {DATA_REMEDY}"
    if num_training_episodes > 0:
        return f"{finding} Training episodes cannot show whether the data is varied enough."
    return (
        f"The data covers these episodes. {finding} "
        f"If an agent's imagined return exceeds its real return, {DATA_REMEDY}"
    )


def _describe_rewards(diagnostics: Diagnostics) -> str:
    one_step = diagnostics.one_step.reward
    if one_step.status == "absent":
        return "The model was trained without rewards, so it predicts none."
    if one_step.mse is None:
        return "Rewards are untested: these episodes have none."
    if one_step.status == "untested":
        return "Rewards are untested: they never vary in these episodes. Evaluate on episodes in which they do."
    rollout = diagnostics.rollout.reward
    return _describe_signal("Rewards", one_step, rollout, diagnostics.rollout_steps, _format_reward_error)


def _describe_terminations(diagnostics: Diagnostics) -> str:
    one_step = diagnostics.one_step.termination
    if one_step.status == "absent":
        return "No episode terminates, either here or in the model."
    if one_step.status == "untested":
        return f"Terminations are untested: none of these episodes terminates ({_format_termination_error(one_step)})."
    rollout = diagnostics.rollout.termination
    return _describe_signal("Terminations", one_step, rollout, diagnostics.rollout_steps, _format_termination_error)


def _describe_signal[Accuracy: (RewardAccuracy, TerminationAccuracy)](
    name: str, one_step: Accuracy, rollout: Accuracy, rollout_steps: int, format_error: Callable[[Accuracy], str]
) -> str:
    if one_step.status == "inaccurate":
        finding = "are inaccurate, so agents and planners will optimize the wrong return"
    elif rollout.status == "inaccurate":
        finding = "become inaccurate in rollouts"
    else:
        finding = "are accurate"
    return (
        f"{name} {finding}. One step ahead: {format_error(one_step)}. "
        f"In rollouts of up to {rollout_steps} steps: {format_error(rollout)}."
    )


def _format_reward_error(accuracy: RewardAccuracy) -> str:
    if accuracy.mse_vs_constant is None:
        return f"a mean squared error of {accuracy.mse:.2g} on a constant reward"
    return f"{accuracy.mse_vs_constant:.3g} times the squared error of a constant predictor"


def _format_termination_error(accuracy: TerminationAccuracy) -> str:
    false_terminations = f"false terminations cut off {accuracy.lost_step_fraction or 0:.0%} of the steps"
    if accuracy.log_loss_vs_constant is None:
        return false_terminations
    return f"{accuracy.log_loss_vs_constant:.3g} times the log loss of a constant predictor, and {false_terminations}"
