import math
from dataclasses import replace

import numpy as np
import pytest

from planners import CEM, ICEM, MPPI, CategoricalCEM, Gradient
from worldmodel_env.dynamics import TransformerSettings
from worldmodel_env.model import Architecture
from worldmodel_env.training.presets import PRESETS

TINY = PRESETS["tiny"]


@pytest.mark.parametrize(
    ("settings", "name", "value"),
    [
        (Architecture(), "discount", 1.5),
        (Architecture(), "dynamics", TransformerSettings(width=0, num_heads=64)),
        (TINY, "round_weight", 0),
        (TINY, "outcome", TINY.behavior_cloning),
        (TINY.dynamics, "num_steps", 0),
        (TINY.dynamics, "num_steps", True),
        (TINY.actor, "gae_lambda", 2.0),
        (TINY.tracker, "learning_rate", math.inf),
        (TINY.architecture.perception.extractor, "aggregation", "max"),
        (CEM(), "spread", -0.1),
        (CEM(), "elites", 65),
        (ICEM(), "shrink", 0.0),
        (CategoricalCEM(), "momentum", 1.5),
        (MPPI(), "temperature", 0.0),
        (Gradient(), "rate", math.nan),
    ],
)
def test_settings_reject_invalid_values(settings, name, value):
    assert hasattr(settings, name)
    with pytest.raises(ValueError, match=name):
        replace(settings, **{name: value})


def test_settings_accept_numpy_scalars():
    assert CEM(samples=np.int64(16), spread=np.float32(0.5)) == CEM(samples=16, spread=0.5)


def test_shard_batches_divides_every_batch_size_and_rounds_up():
    sharded = PRESETS["robosuite-lift"].shard_batches(5)
    assert sharded.perception.batch_size == 1
    assert sharded.perception.auxiliary_losses.batch_size == 4
    assert sharded.tracker.batch_size == 154
    assert sharded.dynamics.num_distractors == 7
    assert sharded.actor.batch_size == 103
    assert sharded.actor.num_envs == 77
    assert sharded.ood.adversary.num_envs == 77
    assert sharded.goal_policy.batch_size == 20


def test_shard_batches_preserves_other_settings():
    preset = PRESETS["fixed-camera"]
    sharded = preset.shard_batches(4)
    assert preset.shard_batches(1) == preset
    assert sharded.architecture == preset.architecture
    assert replace(sharded.dynamics, batch_size=preset.dynamics.batch_size) == preset.dynamics


def test_scale_steps_changes_only_repeated_stages_and_keeps_one_step():
    scaled = TINY.scale_steps(0.05)
    assert scaled.outcome.num_steps == 5
    assert scaled.actor.num_steps == 1
    assert scaled.goal_policy == TINY.goal_policy
