import pytest
import torch

from support.dynamics import perturb_parameters
from worldmodel_env.dynamics import SlotPiSettings
from worldmodel_env.errors import UserError
from worldmodel_env.fields import FieldModel, rollout, train_on_fields
from worldmodel_env.training.optimization import fork_seeded_rng

SETTINGS = SlotPiSettings(width=8, layers=1, window=2, identity=False)


def test_rollout_feeds_predictions_back():
    frames = rollout(lambda window: window.sum(1), torch.ones(1, 2), 4)
    assert frames.tolist() == [[2, 3, 5, 8]]


def test_periodic_model_is_equivariant_to_shift_by_one_patch():
    with fork_seeded_rng(0):
        model = perturb_parameters(FieldModel((1, 12, 12), SETTINGS, periodic=True))
        fields = torch.randn(1, 2, 1, 12, 12)
    torch.testing.assert_close(model(fields.roll(4, -1)), model(fields).roll(4, -1), atol=1e-4, rtol=1e-4)


def test_patch_size_must_divide_shape():
    with pytest.raises(UserError, match=r"patch_size=4 and shape=\(1, 8, 9\)"):
        FieldModel((1, 8, 9), SETTINGS)


def test_input_must_have_window_of_frames():
    with pytest.raises(UserError, match=r"\(2, 1, 8, 8\), got shape \(1, 3, 1, 8, 8\)"):
        FieldModel((1, 8, 8), SETTINGS)(torch.zeros(1, 3, 1, 8, 8))


def test_training_rejects_short_sequences():
    with pytest.raises(UserError, match="4 frames, got 3"):
        train_on_fields(FieldModel((1, 8, 8), SETTINGS), torch.zeros(1, 3, 1, 8, 8), steps=1)
