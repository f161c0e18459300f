"""Vector envs with `tensors=True`."""

import copy

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.wrappers import vector as vector_wrappers


@pytest.mark.parametrize(
    "wrap",
    [
        vector_wrappers.RecordEpisodeStatistics,
        vector_wrappers.NormalizeObservation,
        lambda envs: vector_wrappers.RecordEpisodeStatistics(vector_wrappers.TransformReward(envs, abs)),
        vector_wrappers.FlattenObservation,
        lambda envs: vector_wrappers.ClipReward(envs, -0.05, 0),
        lambda envs: vector_wrappers.RescaleObservation(envs, 0, 1),
        lambda envs: vector_wrappers.RecordEpisodeStatistics(vector_wrappers.NormalizeReward(envs)),
    ],
)
def test_vector_wrappers_give_equal_results_for_tensors_and_arrays(model, wrap):
    array_envs = wrap(gymnasium.make_vec("Imagined-v0", 3, model=model, horizon=2))
    tensor_envs = wrap(gymnasium.make_vec("Imagined-v0", 3, model=model, horizon=2, tensors=True))
    array_envs.reset(seed=0)
    tensor_envs.reset(seed=0)
    for _ in range(5):
        *expected, expected_info = array_envs.step(np.zeros((3, 9), np.float32))
        *actual, actual_info = tensor_envs.step(torch.zeros(3, 9))
        for actual_values, expected_values in zip(actual, expected, strict=True):
            np.testing.assert_allclose(actual_values, expected_values, rtol=1e-4, atol=1e-5)
        if "episode" in expected_info:
            np.testing.assert_allclose(actual_info["episode"]["r"], expected_info["episode"]["r"], rtol=1e-4)


def test_env_tensors_are_saved_as_plain_tensors(model, tmp_path):
    observation, _ = gymnasium.make_vec("Imagined-v0", 2, model=model, tensors=True).reset(seed=0)
    torch.save(observation, tmp_path / "observation.pt")
    assert torch.equal(torch.load(tmp_path / "observation.pt"), copy.deepcopy(observation))


def test_tensor_outputs_equal_array_outputs(model):
    array_envs = gymnasium.make_vec("Imagined-v0", 3, model=model, horizon=2)
    tensor_envs = gymnasium.make_vec("Imagined-v0", 3, model=model, horizon=2, tensors=True)
    np.testing.assert_array_equal(tensor_envs.reset(seed=0)[0].numpy(), array_envs.reset(seed=0)[0])
    for actions in torch.linspace(-1, 1, 108).view(4, 3, 9):
        outputs = zip(tensor_envs.step(actions)[:4], array_envs.step(actions.numpy())[:4], strict=True)
        for actual, expected in outputs:
            np.testing.assert_allclose(actual.numpy(), expected, rtol=1e-6)
