import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from worldmodel_env.dynamics import CompasSettings, Sizes
from worldmodel_env.training.optimization import fork_seeded_rng


@given(
    seed=st.integers(0, 1000),
    num_layers=st.integers(1, 3),
    window=st.integers(1, 5),
    num_steps=st.integers(1, 12),
)
def test_cached_steps_match_masked_sequence(seed, num_layers, window, num_steps):
    optional_inputs = {"motion_gain": 4.0, "uses_previous_action": window > 1} if seed % 2 else {}
    settings = CompasSettings(width=16, num_layers=num_layers, window=window, **optional_inputs)
    with fork_seeded_rng(seed):
        dynamics = settings.build(Sizes(3, 4, 2))
        torch.nn.init.normal_(dynamics.output_projection)
        slots = torch.randn(2, num_steps, 3, 4)
        actions = torch.randn(2, num_steps, 2)
    memory = dynamics.blank(slots[:, 0])
    predictions = []
    for step_index in range(num_steps):
        prediction, memory = dynamics.step(slots[:, step_index], actions[:, step_index], memory)
        predictions.append(prediction)
    expected = dynamics.predict_sequence(slots, actions)
    torch.testing.assert_close(torch.stack(predictions, 1), expected, atol=1e-4, rtol=1e-4)


def test_previous_action_requires_window_of_two():
    with pytest.raises(ValueError, match="window must be 2 or more when uses_previous_action"):
        CompasSettings(window=1, uses_previous_action=True)
