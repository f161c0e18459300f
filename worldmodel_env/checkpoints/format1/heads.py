"""Format-1 names of the card's keys, and of the tensors of heads, policies and initial states."""

from typing import Any

import torch
from torch import Tensor

from worldmodel_env.checkpoints.format1.keys import rename_keys

TENSOR_RENAMES = [
    (r"^cloned\.", "cloned_policy."),
    (r"^seeker\.", "goal_policy."),
    (r"^seeker_value\.", "goal_value."),
    (r"^starts\.age$", "starts.step_index"),
    (r"^starts\.", "initial_states."),
    (r"^outcome\.gaps\.read$", "outcome.distance_reward.hidden_weight"),
    (r"^outcome\.gaps\.bias$", "outcome.distance_reward.hidden_bias"),
    (r"^outcome\.gaps\.place$", "outcome.distance_reward.embedding_weight"),
    (r"^outcome\.gaps\.robot\.", "outcome.distance_reward.robot_projection."),
    (r"^outcome\.gaps\.weigh\.", "outcome.distance_reward.output_projection."),
    (r"^outcome\.gaps\.promise$", "outcome.distance_reward.success_gain"),
    (r"^uncertainty\.surprises$", "uncertainty.residuals"),
    (r"^uncertainty\.strangeness\.", "uncertainty.ood_classifier."),
]
"""(pattern, replacement) pairs, applied in order to each tensor name."""
CARD_NAMES = {
    "real_steps": "num_real_steps",
    "episode_steps": "longest_episode_steps",
    "own_dynamics": "custom_dynamics",
}
ARCHITECTURE_NAMES = {
    "doubt_width": "uncertainty_width",
    "strangeness_width": "ood_width",
    "proprio": "uses_proprio",
}
REWARD_HEADS = {False: "mlp", True: "distance"}
OUTCOME_INPUTS = {False: "next_observation", True: "current_observation"}


def convert_card(card: dict[str, Any]) -> dict[str, Any]:
    """Convert the keys of the card and of its architecture, other than those of perception and dynamics."""
    architecture = rename_keys(card["architecture"], ARCHITECTURE_NAMES)
    architecture["reward_head"] = REWARD_HEADS[architecture.pop("gaps", False)]
    architecture["outcome_input"] = OUTCOME_INPUTS[architecture.pop("foresight", False)]
    return rename_keys(card, CARD_NAMES) | {"architecture": architecture}


def create_missing_tensors() -> dict[str, Tensor]:
    """Return the tensors that format 1 does not store, by their current names."""
    return {"training_episodes.hashes": torch.zeros(0, 2, dtype=torch.int64)}
