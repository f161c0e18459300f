"""The named presets. A preset that has the name of a world is that world's default."""

from dataclasses import replace

from worldmodel_env.dynamics import CompasSettings, SlotPiSettings, TransformerSettings
from worldmodel_env.model import Architecture
from worldmodel_env.perception import (
    DINO_DIM,
    NUM_DINO_BLOCKS,
    AutoregressiveRepresentation,
    CompasExtractorSettings,
    FeatureSettings,
    GeometricRepresentation,
    PerceptionSettings,
    RecurrentExtractorSettings,
)
from worldmodel_env.training.policy.pathwise import PathwiseSettings
from worldmodel_env.training.policy.ppo import PPOSettings
from worldmodel_env.training.presets.preset import DEFAULT_GOAL_POLICY_SETTINGS, Preset
from worldmodel_env.training.stages.auxiliary_losses import AuxiliaryLossSettings
from worldmodel_env.training.stages.behavior_cloning import BehaviorCloningSettings
from worldmodel_env.training.stages.dynamics import DynamicsTrainingSettings
from worldmodel_env.training.stages.outcome import OutcomeTrainingSettings
from worldmodel_env.training.stages.perception import PerceptionTrainingSettings
from worldmodel_env.training.stages.squared_error import SquaredError
from worldmodel_env.training.stages.tracker import TrackerTrainingSettings
from worldmodel_env.training.stages.uncertainty import UncertaintyTrainingSettings

_SINGLE_LAYER_DYNAMICS = CompasSettings(num_layers=1, motion_gain=4.0, uses_previous_action=True)
_SHORT_GOAL_TRAINING = replace(DEFAULT_GOAL_POLICY_SETTINGS, num_steps=400)

FIXED_CAMERA = Preset(
    architecture=Architecture(
        perception=PerceptionSettings(
            features=FeatureSettings(dino_channels=0),
            extractor=CompasExtractorSettings(
                representation=GeometricRepresentation(angular_moments="third_and_fourth", resolution="pixel")
            ),
            tracker_width=0,
        ),
        dynamics=_SINGLE_LAYER_DYNAMICS,
        discount=0.97,
        motion_gain=4.0,
    ),
    perception=PerceptionTrainingSettings(image_decoder_steps=1500, background_estimator="without_resting_objects"),
    outcome=OutcomeTrainingSettings(num_steps=4000),
    dynamics=DynamicsTrainingSettings(
        num_steps=4000,
        sequence_length=5,
        learning_rate=5e-3,
        skips_first_step=True,
        weights_by_std=True,
        input_noise_std=0.2,
        num_distractors=0,
    ),
    behavior_cloning=BehaviorCloningSettings(num_steps=1000),
    uncertainty=UncertaintyTrainingSettings(num_steps=2000, num_rollouts=12),
    actor=PPOSettings(),
    goal_policy=replace(_SHORT_GOAL_TRAINING, num_steps=800),
    exploration_policy=PPOSettings(num_steps=1500),
    round_weight=2,
)
"""The default for a fixed camera and episodes with actions."""

MOVING_CAMERA = replace(
    FIXED_CAMERA,
    architecture=Architecture(
        perception=PerceptionSettings(
            features=FeatureSettings(patch_size=8, dino_weight=1.0, color_weight=2.0),
            extractor=CompasExtractorSettings(
                num_slots=5,
                num_blocks=1,
                representation=GeometricRepresentation(background="static"),
                position_encoding="learned",
            ),
            tracker_width=0,
            size_weight=1.0,
            shape_weight=1.0,
            objective="auxiliary_losses",
        ),
        dynamics=replace(_SINGLE_LAYER_DYNAMICS, motion_gain=1.0),
        discount=0.93,
        outcome_input="current_observation",
    ),
    perception=PerceptionTrainingSettings(num_dino_frames=96, student_steps=600),
    dynamics=DynamicsTrainingSettings(num_steps=3000, huber_delta=1.0, error_scale=0.3),
    goal_policy=_SHORT_GOAL_TRAINING,
)
"""The default for a moving camera."""

VIDEO = replace(
    FIXED_CAMERA,
    architecture=replace(
        FIXED_CAMERA.architecture,
        perception=replace(FIXED_CAMERA.architecture.perception, size_weight=0.05, shape_weight=0.05),
        dynamics=SlotPiSettings(window=3, motion=8.0),
    ),
    dynamics=SquaredError(num_steps=2000, sequence_length=6, learning_rate=8e-3),
    uncertainty=UncertaintyTrainingSettings(num_steps=600, num_rollouts=3),
)
"""The default for a fixed camera and episodes without actions."""

PAPER = Preset(
    architecture=Architecture(
        perception=PerceptionSettings(
            features=FeatureSettings(
                patch_size=8,
                num_dino_blocks=NUM_DINO_BLOCKS,
                dino_channels=DINO_DIM,
                dino_mode="frozen",
                dino_weight=1.0,
                color_weight=0.0,
            ),
            extractor=CompasExtractorSettings(
                width=64,
                num_blocks=3,
                representation=AutoregressiveRepresentation(),
                aggregation="sum",
                query_normalization="none",
                time_encoding="sinusoidal",
            ),
            feature_decoder_width=64,
            num_feature_decoder_layers=2,
        ),
        dynamics=TransformerSettings(width=0, num_heads=4, uses_slot_embedding=False, is_residual=False),
        uses_proprio=False,
    ),
    perception=PerceptionTrainingSettings(
        num_clips=400, num_extra_frames=2, num_dino_frames=1, extractor_steps=6000, learning_rate=6e-3
    ),
    dynamics=SquaredError(learning_rate=6e-3),
    goal_policy=_SHORT_GOAL_TRAINING,
)
"""The architecture and the losses of the COMPAS paper."""

_RECURRENT_PERCEPTION = replace(PAPER.architecture.perception, extractor=RecurrentExtractorSettings(width=64))

PRESETS = {
    "paper": PAPER,
    "paper-recurrent": PAPER.with_perception(_RECURRENT_PERCEPTION),
    "paper-statm": PAPER.with_perception(_RECURRENT_PERCEPTION.with_extractor_changes(predictor="statm")),
    "fixed-camera": FIXED_CAMERA,
    "moving-camera": MOVING_CAMERA,
    "video": VIDEO,
    "causalworld-push": Preset(
        architecture=Architecture(
            perception=PerceptionSettings(features=FeatureSettings(dino_channels=8, student_width=16)),
            dynamics=CompasSettings(
                width=32, num_layers=1, head_dim=4, feed_forward_width=64, window=3, num_contact_units=32
            ),
            head_width=96,
            uncertainty_width=64,
        ),
        perception=PerceptionTrainingSettings(
            num_clips=800, num_dino_frames=64, student_steps=1000, extractor_steps=800
        ),
        dynamics=DynamicsTrainingSettings(num_steps=7000),
        num_rounds_after_full_training=1,
    ),
    "causalworld-reach": Preset(
        architecture=Architecture(
            perception=PerceptionSettings(size_weight=1.5, shape_weight=0.1),
            dynamics=replace(_SINGLE_LAYER_DYNAMICS, motion_gain=1.0),
            reward_head="distance",
        ),
        perception=PerceptionTrainingSettings(num_dino_frames=128),
        tracker=TrackerTrainingSettings(reward_weight=0, has_variable_sizes=True),
        outcome=OutcomeTrainingSettings(
            num_steps=8000, learning_rate=8e-3, weight_decay=0.03, predicts_median=True, group_lasso_weight=5e-5
        ),
        dynamics=DynamicsTrainingSettings(num_steps=2000),
        uncertainty=UncertaintyTrainingSettings(num_steps=2000),
        actor=PathwiseSettings(num_steps=800, learning_rate=3e-3, num_chained_rollouts=2),
        goal_policy=_SHORT_GOAL_TRAINING,
        exploration_policy=PathwiseSettings(num_steps=150, learning_rate=3e-3, noise_std=0.4),
        round_weight=3,
    ),
    "robosuite-lift": Preset(
        architecture=Architecture(
            perception=PerceptionSettings(size_weight=0.5, shape_weight=0.5),
            dynamics=_SINGLE_LAYER_DYNAMICS,
            ood_width=128,
            caution=30.0,
            discount=0.93,
            motion_gain=4.0,
        ),
        perception=PerceptionTrainingSettings(num_dino_frames=128),
        tracker=TrackerTrainingSettings(num_steps=1500, smoothness_weight=0.3, reward_weight=0, visibility_exponent=2),
        outcome=OutcomeTrainingSettings(num_steps=10_000, prioritized_fraction=0.5, group_lasso_weight=1e-4),
        dynamics=DynamicsTrainingSettings(
            num_steps=7000, sequence_length=5, learning_rate=6e-3, num_distractors=32, prioritized_fraction=0.6
        ),
        uncertainty=UncertaintyTrainingSettings(num_steps=2500),
        actor=PPOSettings(num_steps=4000, noise_std=0.3, imitation_weight=10.0),
        goal_policy=_SHORT_GOAL_TRAINING,
        exploration_policy=PPOSettings(num_steps=5000),
        round_weight=3,
    ),
    "vizdoom-defend-line": replace(
        MOVING_CAMERA,
        perception=replace(
            MOVING_CAMERA.perception, auxiliary_losses=AuxiliaryLossSettings(num_steps=10_000, max_frames=70_000)
        ),
    ),
    # Runs every stage in seconds, without DINO, as a smoke test. Its models are inaccurate.
    "tiny": Preset(
        architecture=Architecture(
            perception=PerceptionSettings(features=FeatureSettings(patch_size=8, dino_channels=0))
        ),
        perception=PerceptionTrainingSettings(num_clips=48, extractor_steps=60, image_decoder_steps=20),
        tracker=TrackerTrainingSettings(num_steps=20, batch_size=128),
        outcome=OutcomeTrainingSettings(num_steps=100),
        dynamics=DynamicsTrainingSettings(num_steps=40, batch_size=32),
        behavior_cloning=BehaviorCloningSettings(num_steps=50),
        uncertainty=UncertaintyTrainingSettings(num_steps=30, num_rollouts=1),
        actor=PathwiseSettings(num_steps=5, batch_size=16),
        goal_policy=PathwiseSettings(num_steps=5, batch_size=16),
        exploration_policy=PathwiseSettings(num_steps=5, batch_size=16),
    ),
}
