"""Experiments that train dynamics on the slots of a shipped model."""

from dataclasses import dataclass

import worldmodel
from benchmarks.compas.study import PUSH, Study
from benchmarks.dynamics_replacement import train_replacement_dynamics
from benchmarks.tables import Scores
from collectors.env_factory import EnvFactory
from collectors.recording import run_episodes
from collectors.results import summarize_results
from worldmodel.pipelines.agents import create_baselines
from worldmodel_env import Episodes, WorldModel, load
from worldmodel_env.metrics.prediction import compute_prediction_scores
from worldmodel_env.model import Trajectories
from worldmodel_env.training.policy.training import train_actor
from worldmodel_env.training.presets import Preset
from worldmodel_env.training.stages.uncertainty import train_uncertainty

HORIZONS = (10, 30, 60)


def compute_horizon_scores(model: WorldModel, episodes: Episodes, trajectories: Trajectories) -> Scores:
    """Return the prediction scores at each of HORIZONS, with keys such as "slot_mse 10".

    Args:
        model: The evaluated model.
        episodes: The test episodes.
        trajectories: `episodes`, encoded by `model`.
    """
    scores = {}
    for horizon in HORIZONS:
        for name, value in compute_prediction_scores(model, episodes, trajectories, horizon).items():
            if value is not None:
                scores[f"{name} {horizon}"] = value
    return scores


@dataclass(frozen=True)
class SlotPrediction:
    """Trains dynamics, and scores open-loop rollouts on the test episodes."""

    world: str
    """The name of a world with a shipped model."""
    preset: Preset
    """Provides the architecture and the training settings of the dynamics."""

    def __call__(self, study: Study, seed: int) -> Scores:
        return self.evaluate_model(self.train_model(study, seed), study)

    def train_model(self, study: Study, seed: int) -> WorldModel:
        """Return the world's shipped model with the preset's dynamics, trained with this `seed`."""
        base_model = load(self.world)
        trajectories = study.load_trajectories(self.world, "train")
        return train_replacement_dynamics(base_model, self.preset, trajectories, study.create_stage_cache(seed))

    def evaluate_model(self, model: WorldModel, study: Study) -> Scores:
        """Return the prediction scores of `model` on the world's test episodes."""
        episodes = study.load_episodes(self.world, "test")
        return compute_horizon_scores(model, episodes, study.load_trajectories(self.world, "test"))


@dataclass(frozen=True)
class PlanningEvaluation:
    """Trains dynamics, then an uncertainty head, actor and value on them, and evaluates MPC in the Push simulator."""

    preset: Preset
    """Provides the dynamics, and the training settings of the uncertainty head and the actor."""
    num_episodes: int
    """Number of evaluation episodes."""

    def __call__(self, study: Study, seed: int) -> Scores:
        prediction = SlotPrediction(PUSH, self.preset)
        model = prediction.train_model(study, seed)
        trajectories = study.load_trajectories(PUSH, "train")
        model.actor.load_state_dict(model.cloned_policy.state_dict())
        train_uncertainty(model, trajectories, self.preset.uncertainty)
        train_actor(model, trajectories, self.preset.actor)
        result = worldmodel.plan(model, self.num_episodes, baselines=False, seed=study.data.test_seed, workers=1)
        return prediction.evaluate_model(model, study) | result


@dataclass(frozen=True)
class BaselineEvaluation:
    """Evaluates a model-free baseline policy on the seeds of `PlanningEvaluation`."""

    policy_name: str
    """One of "scripted", "cloned" and "random"."""
    num_episodes: int
    """Number of evaluation episodes."""

    def __call__(self, study: Study, seed: int) -> Scores:
        seeds = range(study.data.test_seed, study.data.test_seed + self.num_episodes)
        env_factory = EnvFactory.from_name(PUSH)
        policy = create_baselines(load(PUSH))[self.policy_name]
        return summarize_results(run_episodes(env_factory, policy, seeds, num_workers=1))
