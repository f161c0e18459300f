import copy
from dataclasses import replace

import worldmodel_env
from worldmodel.pipelines.agent_training import compute_checkpoint_key


def test_checkpoint_key_covers_card_and_dynamics_class(model):
    model = copy.deepcopy(model)
    keys = [compute_checkpoint_key(model)]
    assert compute_checkpoint_key(worldmodel_env.load("causalworld-push")) == keys[0]

    model.card = replace(model.card, architecture=replace(model.card.architecture, discount=0.5))
    keys.append(compute_checkpoint_key(model))

    dynamics_class = type(model.dynamics)
    model.dynamics.__class__ = type(dynamics_class.__name__, (dynamics_class,), {"num_burn_in_steps": 7})
    keys.append(compute_checkpoint_key(model))
    assert len(set(keys)) == 3
