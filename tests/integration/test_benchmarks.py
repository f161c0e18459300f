"""The benchmarks at their smallest budgets."""

import json
from unittest import mock

import numpy as np
import pytest
import torch

from benchmarks.compas import __main__ as compas
from benchmarks.reference_networks import ACTION_DIM, build_tdmpc2
from benchmarks.slotpi import __main__ as slotpi
from benchmarks.slotpi.clips import NUM_OBJECTS, OBJECT_PAIRS
from benchmarks.slotpi.collisions import CollisionSimulator


def find_table_row(text, row_name):
    return next(line for line in text.splitlines() if line.startswith(f"| {row_name}"))


def test_compas_table_includes_published_values_and_resumes(tmp_path):
    def run_benchmark():
        data = compas.DataSettings(num_train_steps=64, num_test_episodes=1, test_seed=900_000)
        budget = compas.Budget(num_seeds=2, dynamics_steps=3)
        compas.main(tmp_path, ("7",), data, budget, workers=1)
        return (tmp_path / "tables.md").read_text()

    text = run_benchmark()
    row = find_table_row(text, "No action block")
    assert row.count("±") == 9
    assert "8.65 9.40 10.04" in row
    slot_errors = {json.loads(path.read_text())["slot_mse 10"] for path in (tmp_path / "results").iterdir()}
    assert len(slot_errors) == 8

    with mock.patch("benchmarks.compas.dynamics.load", side_effect=AssertionError("A cached experiment ran again.")):
        assert run_benchmark() == text


@pytest.mark.parametrize("benchmark", [compas, slotpi])
def test_unknown_table_is_rejected_before_any_work(benchmark, tmp_path):
    with pytest.raises(ValueError, match="got 99"):
        benchmark.main(tmp_path, ("99",))
    assert not list(tmp_path.iterdir())


def test_tdmpc2_reference_network_preserves_the_state_shape():
    step, state = build_tdmpc2(batch_size=2, dtype=torch.float32)
    assert step(state, torch.zeros(2, ACTION_DIM)).shape == state.shape


def test_contact_labels_agree_with_masks_and_clips_are_reproducible():
    simulator = CollisionSimulator()
    clips = [simulator.simulate_clip(seed) for seed in (900_000, 900_001, 900_002, 900_000)]

    contacts = np.concatenate([clip.contacts for clip in clips])
    distances = []
    for labels in np.concatenate([clip.episode.masks[1:] for clip in clips]):
        centroids = [np.argwhere(labels == index + 1).mean(0) for index in range(NUM_OBJECTS)]
        distances.append([np.linalg.norm(centroids[first] - centroids[second]) for first, second in OBJECT_PAIRS])

    assert contacts.any()
    assert np.array(distances)[contacts].max() < 26
    assert np.median(distances) > 26
    np.testing.assert_array_equal(clips[0].episode.frames, clips[-1].episode.frames)
