"""Compares the inference backend with plain torch."""

import torch

from worldmodel_env.inference import get_backend


def assert_steps_agree(model, state, num_steps=3):
    """Compare deterministic and stochastic steps in turn, feeding the backend's state back."""
    for step_index in range(num_steps):
        action = model.action_codec.sample_uniform(len(state))
        noise_index = torch.arange(len(state), device=model.device) if step_index % 2 else None
        actual = get_backend(model).step(state, action, noise_index)
        expected = model.step(state, action, noise_index)
        for name in ("reward", "terminated", "success", "doubt"):
            torch.testing.assert_close(getattr(actual, name), getattr(expected, name), atol=1e-4, rtol=1e-4)
        torch.testing.assert_close(actual.state.tensors, expected.state.tensors, atol=1e-4, rtol=1e-4)
        state = actual.state
