import torch

from worldmodel_env.perception import compute_attention_targets, find_prototypes
from worldmodel_env.training.optimization import fork_seeded_rng

RED = torch.tensor([1.0, -1.0, -1.0])
BLUE = torch.tensor([-1.0, -1.0, 1.0])


def test_search_finds_one_prototype_per_object_in_order_of_area():
    features = torch.zeros(2, 16, 3)
    features[:, 0] = BLUE
    features[:, 14:] = RED
    with fork_seeded_rng(0):
        prototypes = find_prototypes(features, torch.zeros(16, 3), max_prototypes=2, color_weight=1.0)
    torch.testing.assert_close(prototypes, torch.stack([RED, BLUE])[:, None])


def test_attention_targets_are_the_blend_fractions():
    green = torch.tensor([-1.0, 1.0, -1.0])
    features = torch.stack([0.25 * RED, BLUE, torch.zeros(3), green])[None]
    targets = compute_attention_targets(features, torch.zeros(4, 3), torch.stack([RED, BLUE])[:, None])
    expected = torch.tensor([[0.75, 0, 1, 1], [0.25, 0, 0, 0], [0, 1, 0, 0]])
    torch.testing.assert_close(targets[0], expected)
