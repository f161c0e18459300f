"""The settings that determine a model's networks."""

from dataclasses import field
from typing import Literal

from worldmodel_env.dynamics import CompasSettings, DynamicsSettings, TransformerSettings
from worldmodel_env.perception import PerceptionSettings
from worldmodel_env.validation import (
    Dimension,
    DimensionOrZero,
    NonNegativeFloat,
    PositiveFloat,
    ProperFraction,
    check_constraint,
    validated_dataclass,
)


@validated_dataclass
class Architecture:
    """Network sizes and inference-time hyperparameters. They are stored with the model."""

    perception: PerceptionSettings = field(default_factory=PerceptionSettings)
    """The encoder from frames to slots, and its decoders."""
    dynamics: DynamicsSettings = field(default_factory=CompasSettings)
    """The network that predicts the next slots."""
    uses_proprio: bool = True
    """Whether proprioception, if the episodes have it, is appended to the slots as tokens."""
    head_width: Dimension = 128
    """Hidden width of the outcome head (reward, termination and success) and of the value heads."""
    uncertainty_width: Dimension = 96
    """Hidden width of the uncertainty head."""
    ood_width: DimensionOrZero = 0
    """Hidden width of the classifier of out-of-distribution (OOD) states. 0 disables the classifier."""
    policy_width: Dimension = 192
    """Hidden width of the policy heads."""
    discount: ProperFraction = 0.9
    """Discount factor of the value heads and of the planning objectives."""
    caution: NonNegativeFloat = 0.0
    """Weight of MPC's penalty on squared corrections to its prior, in standard deviations of the recorded rewards."""
    motion_gain: PositiveFloat = 1.0
    """Factor by which an observation scales each slot's change over one step, which is otherwise small."""
    reward_head: Literal["mlp", "distance"] = "mlp"
    """"distance" predicts a weighted sum of learned object-to-robot distances, and requires proprioception."""
    outcome_input: Literal["next_observation", "current_observation"] = "next_observation"
    """The observation that the outcome head reads. The predicted next one is unreliable in a stochastic env.

    With the current observation, the head also reads the previous action.
    """

    def __post_init__(self) -> None:
        check_constraint(
            self.uses_proprio or self.reward_head != "distance",
            "reward_head='distance' requires uses_proprio=True, got uses_proprio=False.",
        )
        if isinstance(self.dynamics, TransformerSettings) and self.dynamics.width == 0:
            slot_dim = self.perception.extractor.slot_dim
            num_heads = self.dynamics.num_heads
            check_constraint(
                num_heads > 0 and slot_dim % num_heads == 0,
                f"dynamics.num_heads must divide the slot size {slot_dim} if dynamics.width is 0, got {num_heads}.",
            )
