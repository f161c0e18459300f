import torch

from planners import GoalDistance
from worldmodel_env.model import Goal


def test_assignment_matches_swapped_objects_and_ignores_masked_slots(model):
    slots = torch.randn(1, 7, 8, generator=torch.Generator().manual_seed(0))
    swapped_goal = Goal(slots[:, [1, 0, 2, 3, 4, 5, 6]], torch.tensor([[1.0, 1, 1, 0, 0, 0, 0]]))
    goal_by_index = GoalDistance(model, swapped_goal, "index").align_goal(slots)
    goal_by_assignment = GoalDistance(model, swapped_goal, "assignment").align_goal(slots)
    assert goal_by_assignment.compute_distance(slots) < 0.05
    assert goal_by_index.compute_distance(slots) > 2
    third_slot_mask = torch.eye(7)[None, 2]
    assert Goal(swapped_goal.slots, third_slot_mask).compute_distance(slots) < 0.05
