"""The world model: its state, step function, heads, policies and initial states."""

from worldmodel_env.model.architecture import Architecture
from worldmodel_env.model.card import ModelCard
from worldmodel_env.model.editing import check_object_index, isolate_objects, move_object
from worldmodel_env.model.goals import GOAL_UNCERTAINTY_PENALTY, Goal
from worldmodel_env.model.motion import compute_slow_fraction, is_often_stationary
from worldmodel_env.model.policies import PolicyHead, ValueHead
from worldmodel_env.model.returns import DEFAULT_UNCERTAINTY_PENALTY, compute_excess_uncertainty
from worldmodel_env.model.state import Future, State, Transition
from worldmodel_env.model.training_episodes import compute_episode_hashes
from worldmodel_env.model.trajectories import Trajectories, sample_rows
from worldmodel_env.model.world_model import WorldModel

__all__ = [
    "DEFAULT_UNCERTAINTY_PENALTY",
    "GOAL_UNCERTAINTY_PENALTY",
    "Architecture",
    "Future",
    "Goal",
    "ModelCard",
    "PolicyHead",
    "State",
    "Trajectories",
    "Transition",
    "ValueHead",
    "WorldModel",
    "check_object_index",
    "compute_episode_hashes",
    "compute_excess_uncertainty",
    "compute_slow_fraction",
    "is_often_stationary",
    "isolate_objects",
    "move_object",
    "sample_rows",
]
