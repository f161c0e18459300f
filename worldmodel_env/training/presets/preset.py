"""The root of the settings tree of a training run."""

import math
from dataclasses import field, is_dataclass, replace
from typing import Annotated, Any, get_args, get_type_hints

from pydantic import Tag

from worldmodel_env.dynamics import DynamicsSettings
from worldmodel_env.model import GOAL_UNCERTAINTY_PENALTY, Architecture
from worldmodel_env.perception import PerceptionSettings
from worldmodel_env.training.policy.pathwise import PathwiseSettings
from worldmodel_env.training.policy.ppo import PPOSettings
from worldmodel_env.training.stages.behavior_cloning import BehaviorCloningSettings
from worldmodel_env.training.stages.dynamics import DynamicsTrainingSettings
from worldmodel_env.training.stages.ood import OODTrainingSettings
from worldmodel_env.training.stages.outcome import OutcomeTrainingSettings
from worldmodel_env.training.stages.perception import PerceptionTrainingSettings
from worldmodel_env.training.stages.squared_error import SquaredError
from worldmodel_env.training.stages.tracker import TrackerTrainingSettings
from worldmodel_env.training.stages.uncertainty import UncertaintyTrainingSettings
from worldmodel_env.validation import SHARDED, NonNegativeInt, PositiveInt, check_constraint, validated_dataclass

# A tag is the `kind` that selects the class in a settings file.
DynamicsObjective = Annotated[DynamicsTrainingSettings, Tag("default")] | Annotated[SquaredError, Tag("squared_error")]
PolicyAlgorithm = Annotated[PathwiseSettings, Tag("pathwise")] | Annotated[PPOSettings, Tag("ppo")]

REPEATED_STAGES = ("outcome", "dynamics", "uncertainty", "ood", "actor")
"""The fields of the stages that `fit` repeats after each round of data collection."""
DEFAULT_GOAL_POLICY_SETTINGS = PathwiseSettings(
    num_steps=1600, learning_rate=3e-3, uncertainty_penalty=GOAL_UNCERTAINTY_PENALTY, num_chained_rollouts=3
)
DEFAULT_EXPLORATION_POLICY_SETTINGS = PathwiseSettings(num_steps=350, learning_rate=3e-3, noise_std=0.4)


@validated_dataclass
class Preset:
    """The architecture of a model, and the settings of each training stage."""

    architecture: Architecture = field(default_factory=Architecture)
    """The networks. These settings are stored with the model."""
    perception: PerceptionTrainingSettings = field(default_factory=PerceptionTrainingSettings)
    """Training of the features, the extractor and the decoders."""
    tracker: TrackerTrainingSettings = field(default_factory=TrackerTrainingSettings)
    """Training of the tracker, if there is one."""
    outcome: OutcomeTrainingSettings = field(default_factory=OutcomeTrainingSettings)
    """Training of the reward, termination and success head."""
    dynamics: DynamicsObjective = field(default_factory=DynamicsTrainingSettings)
    """Training of the dynamics. Its `kind` is `default` or `squared_error`."""
    behavior_cloning: BehaviorCloningSettings = field(default_factory=BehaviorCloningSettings)
    """Training of the cloned policy."""
    uncertainty: UncertaintyTrainingSettings = field(default_factory=UncertaintyTrainingSettings)
    """Training of the uncertainty head."""
    ood: OODTrainingSettings = field(default_factory=OODTrainingSettings)
    """Training of the out-of-distribution classifier, if there is one."""
    actor: PolicyAlgorithm = field(default_factory=PathwiseSettings)
    """Training of the reward-maximizing policy. Its `kind` is `pathwise` or `ppo`."""
    goal_policy: PolicyAlgorithm = field(default_factory=lambda: DEFAULT_GOAL_POLICY_SETTINGS)
    """Training of the goal-conditioned policy. Its `kind` is `pathwise` or `ppo`."""
    exploration_policy: PolicyAlgorithm = field(default_factory=lambda: DEFAULT_EXPLORATION_POLICY_SETTINGS)
    """Training of the policy that collects episodes in `fit`. Its `kind` is `pathwise` or `ppo`."""
    round_weight: PositiveInt = 1
    """Sampling weight of an episode from a round of `fit`, relative to 1 for an initial episode."""
    num_rounds_after_full_training: NonNegativeInt = 0
    """Number of rounds of `fit` after its full-length training, whose policies exploit new model errors."""

    def __post_init__(self) -> None:
        # PerceptionTrainingSettings allows 0 steps, for training one component alone. A complete model needs both.
        for name in ("extractor_steps", "image_decoder_steps"):
            num_steps = getattr(self.perception, name)
            check_constraint(num_steps > 0, f"perception.{name} must be an integer of 1 or more, got {num_steps}.")

    def with_dynamics(self, settings: DynamicsSettings) -> Preset:
        """Return a copy with `settings` as `architecture.dynamics`."""
        return replace(self, architecture=replace(self.architecture, dynamics=settings))

    def with_perception(self, settings: PerceptionSettings) -> Preset:
        """Return a copy with `settings` as `architecture.perception`."""
        return replace(self, architecture=replace(self.architecture, perception=settings))

    def scale_steps(self, fraction: float) -> Preset:
        """Return a copy in which each stage that `fit` repeats has `fraction` of its steps, and at least 1."""
        changes = {}
        for name in REPEATED_STAGES:
            settings = getattr(self, name)
            changes[name] = replace(settings, num_steps=max(1, round(fraction * settings.num_steps)))
        return replace(self, **changes)

    def shard_batches(self, num_processes: int) -> Preset:
        """Return a copy in which each batch size is divided by `num_processes`, rounded up."""
        return _shard_batches(self, num_processes)


def _shard_batches(settings: Any, num_processes: int) -> Any:
    changes = {}
    for name, annotation in get_type_hints(type(settings), include_extras=True).items():
        value = getattr(settings, name)
        if is_dataclass(value):
            changes[name] = _shard_batches(value, num_processes)
        elif SHARDED in get_args(annotation):
            changes[name] = math.ceil(value / num_processes)
    return replace(settings, **changes)
