import pytest
import torch
from torch import nn

from worldmodel_env.errors import UserError
from worldmodel_env.networks import SpaceTimeLayer
from worldmodel_env.networks.attention import MultiHeadAttention
from worldmodel_env.training.optimization import fork_seeded_rng


def test_attention_matches_torch_multihead_attention():
    with fork_seeded_rng(0):
        attention = MultiHeadAttention(8, 2)
        reference = nn.MultiheadAttention(8, 2, batch_first=True)
        tokens = torch.randn(2, 3, 8)
        context = torch.randn(2, 5, 8)
    input_projections = [attention.query_projection, attention.key_value_projection]
    reference.in_proj_weight.data = torch.cat([layer.weight for layer in input_projections])
    reference.in_proj_bias.data = torch.cat([layer.bias for layer in input_projections])
    reference.out_proj = attention.attention_output
    expected, _ = reference(tokens, context, context)
    torch.testing.assert_close(attention(tokens, context), expected)


def test_width_must_be_multiple_of_num_heads():
    with pytest.raises(UserError, match="width=7 and num_heads=2"):
        MultiHeadAttention(7, 2)


@pytest.mark.parametrize(
    ("scope", "expected_indices"),
    [
        ("action", [[0, 0]]),
        ("relation", [[0, 0], [0, 1]]),
        ("temporal", [[0, 0], [1, 0]]),
        ("joint", [[0, 0], [0, 1], [1, 0], [1, 1]]),
    ],
)
def test_scope_selects_frames_and_slots_that_token_depends_on(scope, expected_indices):
    with fork_seeded_rng(0):
        layer = SpaceTimeLayer((scope,), 8, 2)
        tokens = torch.randn(1, 2, 2, 8, requires_grad=True)
        action_tokens = torch.randn(1, 2, 8)
    layer(tokens, action_tokens, 0)[0, 0, 0].sum().backward()
    assert tokens.grad[0].any(-1).nonzero().tolist() == expected_indices


def test_first_frame_only_truncates_output():
    with fork_seeded_rng(0):
        layer = SpaceTimeLayer(("action", "relation", "temporal", "joint"), 8, 2)
        tokens = torch.randn(2, 4, 3, 8)
        action_tokens = torch.randn(2, 4, 8)
    torch.testing.assert_close(layer(tokens, action_tokens, -1), layer(tokens, action_tokens, 0)[:, -1:])
