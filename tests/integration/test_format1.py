"""Models and agents stored by commit 90e5cc7 give the outputs that they gave there.

Deselect the cases that need DINO weights or the git history with `-k "not real-dino and not shipped"`.
"""

import json
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from stable_baselines3 import PPO

import worldmodel_env
from support import format1
from support.format1 import FIXTURE_DIRECTORY, SHIPPED_FINGERPRINTS, StoredModel
from worldmodel_env.checkpoints import save
from worldmodel_env.episodes.store import compute_digest

VARIANT_NAMES = list(json.loads((FIXTURE_DIRECTORY / "variants.json").read_text())["variants"])
# Relative and absolute. It allows for float32 kernels that differ between CPUs.
FLOAT_TOLERANCE = 1e-3
# In uint8 levels. A value near a rounding boundary can round either way.
PIXEL_TOLERANCE = 1


@pytest.fixture(scope="module")
def shipped_models(tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("shipped")
    return {name: format1.extract_shipped_model(name, output_directory) for name in SHIPPED_FINGERPRINTS}


def assert_outputs_match(outputs, expected_outputs):
    assert outputs.keys() == expected_outputs.keys()
    for name, expected in expected_outputs.items():
        actual = outputs[name]
        assert actual.shape == expected.shape, name
        assert actual.dtype == expected.dtype, name
        if name.endswith("images"):
            np.testing.assert_allclose(actual.astype(int), expected, rtol=0, atol=PIXEL_TOLERANCE, err_msg=name)
        elif expected.dtype.kind == "f":
            np.testing.assert_allclose(
                actual, expected, rtol=FLOAT_TOLERANCE, atol=FLOAT_TOLERANCE, equal_nan=False, err_msg=name
            )
        else:
            np.testing.assert_array_equal(actual, expected, err_msg=name)


def assert_model_matches(stored_model, case_name):
    path = FIXTURE_DIRECTORY / "expected" / f"{case_name}.npz"
    outputs = format1.compute_outputs(stored_model, format1.read_arrays(path, "inputs"))
    assert_outputs_match(outputs, format1.read_arrays(path, "outputs"))


def convert_to_format2(stored_model, output_directory):
    save(stored_model.load(), output_directory)
    assert json.loads((output_directory / "model.json").read_text())["format"] == 2
    return replace(stored_model, converted_directory=output_directory)


@pytest.mark.parametrize("name", VARIANT_NAMES)
def test_variant_gives_released_outputs(name):
    assert_model_matches(StoredModel(FIXTURE_DIRECTORY / "models" / name), name)


@pytest.mark.parametrize("name", VARIANT_NAMES)
def test_variant_gives_released_outputs_after_format2_round_trip(name, tmp_path):
    converted_model = convert_to_format2(StoredModel(FIXTURE_DIRECTORY / "models" / name), tmp_path / "model")
    assert_model_matches(converted_model, name)


@pytest.mark.parametrize("name", SHIPPED_FINGERPRINTS)
def test_shipped_model_gives_released_outputs(shipped_models, name):
    assert shipped_models[name].load().fingerprint == SHIPPED_FINGERPRINTS[name]
    assert_model_matches(shipped_models[name], f"shipped-{name}")


@pytest.mark.parametrize("name", SHIPPED_FINGERPRINTS)
def test_shipped_model_gives_released_outputs_after_format2_round_trip(shipped_models, name, tmp_path):
    converted_model = convert_to_format2(shipped_models[name], tmp_path / "model")
    assert converted_model.load().fingerprint == SHIPPED_FINGERPRINTS[name]
    assert_model_matches(converted_model, f"shipped-{name}")


@pytest.mark.parametrize("format_version", [1, 2])
@pytest.mark.parametrize("name", format1.AGENT_NAMES)
def test_agent_gives_released_actions_in_shipped_push(shipped_models, name, format_version, tmp_path):
    stored_model = shipped_models["causalworld-push"]
    if format_version == 2:
        stored_model = convert_to_format2(stored_model, tmp_path / "model")
    agent_directory = FIXTURE_DIRECTORY / "agents" / name
    inputs = format1.read_arrays(agent_directory / "expected.npz", "inputs")
    with gymnasium.make("Imagined-v0", model=stored_model.load()) as env:
        agent = PPO.load(agent_directory / "agent.zip", env=env, device="cpu")
        actions, _ = agent.predict(inputs["observations"], deterministic=True)
    assert_outputs_match({"actions": actions}, format1.read_arrays(agent_directory / "expected.npz", "outputs"))


def test_trained_model_gives_released_rollout_on_format1_episodes():
    directory = FIXTURE_DIRECTORY / "push"
    episodes = worldmodel_env.Episodes(directory / "episodes")
    model = worldmodel_env.load(directory / "model")
    expected = json.loads((directory / "expected.json").read_text())
    assert [compute_digest(episode) for episode in episodes] == [header.digest for header in episodes.read_headers()]
    episode = episodes[0]
    assert episode.masks.max() == 5
    assert model.fingerprint == expected["fingerprint"]

    state = model.start(episode.frames[None, :2], episode.actions[None, :1], episode.proprio[None, :2])
    future = model.rollout(state, episode.actions[None, 1:])
    np.testing.assert_allclose(future.slots[0, -1], expected["slots"], atol=1e-3)
    np.testing.assert_allclose(future.reward[0], expected["rewards"], atol=1e-4)
