from dataclasses import replace

import numpy as np

from support.commands import copy_with_card
from worldmodel.pipelines import agent_evaluation


def test_number_of_imagined_episodes_is_step_budget_over_time_limit(model, monkeypatch):
    batch_sizes = []

    def select_actions(observations):
        batch_sizes.append(len(observations))
        return np.zeros((len(observations), 9), np.float32)

    monkeypatch.setattr(agent_evaluation, "IMAGINED_STEP_BUDGET", 1000)
    model = copy_with_card(model, source=replace(model.card.source, time_limit=50))
    agent_evaluation.evaluate_in_imagination(model, select_actions)
    assert batch_sizes == [20] * 50
