"""Training with a user's Dynamics class."""

from unittest import mock

import gymnasium
import numpy as np
import pytest
import torch

import worldmodel
import worldmodel_env
from worldmodel_env import Dynamics
from worldmodel_env.errors import UserError
from worldmodel_env.training import trainer as trainer_module
from worldmodel_env.training.presets import PRESETS
from worldmodel_env.training.stage_cache import StageCache
from worldmodel_env.training.trainer import Trainer


class ActionOffsetDynamics(Dynamics):
    def __init__(self, sizes):
        super().__init__(sizes)
        self.action_projection = torch.nn.Linear(sizes.action, sizes.slots * sizes.dim)

    def step(self, slots, action, memory):
        return slots + self.action_projection(action).view_as(slots), memory


class FailingConstructorDynamics(ActionOffsetDynamics):
    def __init__(self, sizes):
        raise KeyError("missing option")


class WrongShapeDynamics(ActionOffsetDynamics):
    def step(self, slots, action, memory):
        return self.action_projection(action), memory


def create_linear_dynamics_class(gain):
    class LinearDynamics(Dynamics):
        def __init__(self, sizes):
            super().__init__(sizes)
            self.layer = torch.nn.Linear(sizes.dim, sizes.dim)

        def step(self, slots, action, memory):
            return slots + gain * self.layer(slots), memory

    return LinearDynamics


def test_model_with_custom_dynamics_loads_only_with_its_class(push_episodes, tmp_path):
    model_directory = tmp_path / "model"
    worldmodel.train(push_episodes.directory, model_directory, preset="tiny", dynamics=ActionOffsetDynamics)
    with pytest.raises(ValueError, match="dynamics=YourClass"):
        worldmodel_env.load(model_directory)

    env = gymnasium.make("Imagined-v0", model=worldmodel_env.load(model_directory, dynamics=ActionOffsetDynamics))
    observation, _ = env.reset(seed=0)
    next_observation = env.step(np.ones(9, np.float32))[0]
    assert isinstance(env.unwrapped.model.dynamics, ActionOffsetDynamics)
    assert (next_observation != observation).any()


@pytest.mark.parametrize(
    ("dynamics_class", "error_type", "message"),
    [
        (FailingConstructorDynamics, KeyError, "missing option"),
        (WrongShapeDynamics, UserError, r"WrongShapeDynamics\.step must return slots with"),
    ],
)
def test_invalid_class_fails_before_perception(corridor_episodes, tmp_path, dynamics_class, error_type, message):
    with (
        mock.patch.object(trainer_module, "train_perception", side_effect=AssertionError("Perception was trained.")),
        pytest.raises(error_type, match=message),
    ):
        worldmodel.train(corridor_episodes.directory, tmp_path / "model", preset="tiny", dynamics=dynamics_class)


def test_edited_dynamics_class_is_retrained_and_perception_is_reused(corridor_episodes, tmp_path):
    weights = []
    for gain in (0.1, 0.1, -0.1):
        dynamics_class = create_linear_dynamics_class(gain)
        stage_cache = StageCache(tmp_path, 0)
        trainer = Trainer(corridor_episodes, PRESETS["tiny"], stage_cache, torch.device("cpu"), dynamics_class)
        trainer.train_iteration(0.4)
        weights.append(trainer.model.dynamics.layer.weight)
    assert torch.equal(weights[0], weights[1])
    assert not torch.equal(weights[0], weights[2])
    assert len(list(tmp_path.glob("dynamics-*"))) == 2
    assert len(list(tmp_path.glob("perception-*"))) == 1
