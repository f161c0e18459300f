import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score, jaccard_score

from support.segmentation import create_overlaps
from worldmodel_env.metrics.masks import MASK_SCORES, compute_fixed_iou, compute_mask_scores
from worldmodel_env.metrics.overlaps import Overlaps


@given(
    seed=st.integers(0, 1000),
    num_objects=st.integers(1, 4),
    num_slots=st.integers(1, 5),
    noise_probability=st.floats(0, 1),
)
def test_ari_and_mbo_match_scikit_learn(seed, num_objects, num_slots, noise_probability):
    rng = np.random.default_rng(seed)
    targets = rng.integers(1 + num_objects, size=(3, 6, 6))
    is_noise = rng.random(targets.shape) < noise_probability
    predictions = np.where(is_noise, rng.integers(num_slots, size=targets.shape), targets % num_slots)

    scores = compute_mask_scores([Overlaps.from_labels(targets, predictions, num_objects, num_slots)])

    targets = targets.ravel()
    predictions = predictions.ravel()
    is_foreground = targets > 0
    best_ious = []
    for label in np.unique(targets[is_foreground]):
        ious = [jaccard_score(targets == label, predictions == slot_index) for slot_index in range(num_slots)]
        best_ious.append(max(ious))
    assert scores["ari"] == pytest.approx(adjusted_rand_score(targets, predictions))
    assert scores["fg_ari"] == pytest.approx(adjusted_rand_score(targets[is_foreground], predictions[is_foreground]))
    assert scores["mbo"] == pytest.approx(np.mean(best_ious))


def test_identity_switch_within_episode_lowers_trajectory_idf1_and_mbo():
    scores = compute_mask_scores([create_overlaps("0012 0012 0012", "0012 0012 0021")])
    # Two of the six slots in the last two frames are not matched to themselves.
    assert scores["trajectory_idf1"] == pytest.approx(4 / 6)
    assert scores["episodic_idf1"] is None
    assert scores["framewise_iou"] == 1
    assert scores["mbo"] == pytest.approx(2 / 4)


def test_identity_switch_between_episodes_lowers_only_cross_episode_scores():
    regular = create_overlaps("0012 0012", "0012 0012")
    swapped = create_overlaps("1200 1200", "2100 2100")
    episodes = [regular, regular, swapped]
    scores = compute_mask_scores(episodes)
    # Half of the other episodes' objects agree with a regular reference, and none with the swapped one.
    assert scores["episodic_idf1"] == pytest.approx((0.5 + 0.5 + 0) / 3)
    assert scores["trajectory_idf1"] == 1
    assert scores["ari"] == 1
    assert scores["mbo"] == 1
    assert compute_fixed_iou(episodes, ["a", "b"]) == {"a": 4 / 8, "b": 4 / 8}


def test_foreground_scores_are_none_without_visible_objects():
    scores = compute_mask_scores([create_overlaps("0000 0000", "0000 0000")])
    assert tuple(scores) == MASK_SCORES
    assert scores["fg_ari"] is None
    assert scores["mbo"] is None
    assert scores["framewise_iou"] is None
