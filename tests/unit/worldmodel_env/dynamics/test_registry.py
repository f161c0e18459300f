from dataclasses import asdict, replace

import pytest
import torch
from pydantic import TypeAdapter

from support.dynamics import perturb_parameters
from worldmodel_env.dynamics import NAMED_DYNAMICS, CompasSettings, DynamicsSettings, Sizes
from worldmodel_env.training.optimization import fork_seeded_rng

SIZES = Sizes(slots=3, dim=4, action=2)
ALL_INPUTS = {"action", "other_slots", "history"}
ALL_SETTINGS = NAMED_DYNAMICS | {"compas": CompasSettings()}


def predict_first_slot(dynamics, changed_input=None):
    slots = torch.ones(1, 3, 4)
    inputs = {"action": torch.zeros(1, 2), "other_slots": slots[:, 1:], "history": torch.zeros(1, 3, 4)}
    if changed_input is not None:
        inputs[changed_input].add_(1)
    next_slots, _ = dynamics.step(slots, inputs["action"], dynamics.blank(inputs["history"]))
    return next_slots[0, 0]


@pytest.mark.parametrize(
    ("settings", "expected_inputs"),
    [
        (NAMED_DYNAMICS["compas-paper"], ALL_INPUTS),
        (replace(NAMED_DYNAMICS["compas-paper"], attentions=("action", "temporal")), {"action", "history"}),
        (replace(NAMED_DYNAMICS["compas-paper"], attentions=("action", "relation")), {"action", "other_slots"}),
        (NAMED_DYNAMICS["slotpi"], ALL_INPUTS),
        (NAMED_DYNAMICS["statm"], ALL_INPUTS),
        (NAMED_DYNAMICS["slotformer"], {"other_slots", "history"}),
        (NAMED_DYNAMICS["ocvp"], {"other_slots", "history"}),
        (NAMED_DYNAMICS["ocvp-add"], ALL_INPUTS),
        (NAMED_DYNAMICS["ocvp-slot"], ALL_INPUTS),
        (NAMED_DYNAMICS["gnn"], {"action", "other_slots"}),
        (NAMED_DYNAMICS["mlp"], ALL_INPUTS),
        (NAMED_DYNAMICS["copy"], set()),
    ],
)
def test_prediction_depends_on_inputs_that_paper_specifies(settings, expected_inputs):
    with fork_seeded_rng(0):
        dynamics = perturb_parameters(settings.build(SIZES))
    baseline = predict_first_slot(dynamics)
    used_inputs = {name for name in ALL_INPUTS if not torch.equal(predict_first_slot(dynamics, name), baseline)}
    assert used_inputs == expected_inputs


@pytest.mark.parametrize("name", ALL_SETTINGS)
def test_untrained_dynamics_predicts_no_change_and_updates_memory_as_step_does(name):
    with fork_seeded_rng(0):
        dynamics = ALL_SETTINGS[name].build(SIZES)
        first_slots, slots = torch.randn(2, 5, 3, 4)
        action = torch.randn(5, 2)
    memory = dynamics.blank(first_slots)
    next_slots, next_memory = dynamics.step(slots, action, memory)
    torch.testing.assert_close(next_slots, slots, atol=0, rtol=0)
    torch.testing.assert_close(dynamics.update_memory(slots, action, memory), next_memory)


def test_kind_tag_selects_settings_class():
    adapter = TypeAdapter(DynamicsSettings)
    for settings in ALL_SETTINGS.values():
        assert adapter.validate_python(asdict(settings)) == settings
