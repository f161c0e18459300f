import pytest
import torch

from worldmodel_env.model import Goal


def test_distance_weights_shape_by_a_quarter_and_ignores_masked_slots():
    goal = Goal(torch.zeros(1, 2, 4), mask=torch.tensor([[1.0, 0.0]]))
    slots = torch.tensor([[[3.0, 4.0, 0.0, 8.0], [9.0, 9.0, 9.0, 9.0]]])
    assert goal.compute_distance(slots).item() == pytest.approx(5 + 8 / 4, abs=1e-3)


def test_distance_has_finite_gradient_at_goal():
    slots = torch.zeros(1, 2, 4, requires_grad=True)
    Goal(torch.zeros(1, 2, 4), torch.ones(1, 2)).compute_distance(slots).backward()
    assert slots.grad.isfinite().all()


def test_appended_displacement_is_saturated_and_masked():
    target = torch.tensor([0.5, 0.0, 2.0, -1.0])
    goal = Goal(target.expand(1, 2, 4), mask=torch.tensor([[1.0, 0.0]]))
    appended = goal.append_to_observation(torch.zeros(1, 2, 8))[0, :, 8:]
    expected = torch.tensor([[1.5, 0.0, 2.0, -1.0, 1.0], [0.0, 0.0, 0.0, 0.0, 0.0]])
    torch.testing.assert_close(appended, expected, atol=1e-3, rtol=0)
