"""Import and export, checked against Minari's own reader and writer."""

from pathlib import Path

import minari
import numpy as np
import pytest
from gymnasium import spaces
from minari.data_collector import EpisodeBuffer
from minari.namespace import list_local_namespaces

import worldmodel
from support.clips import create_clip, create_gray_ramp, import_episodes
from worldmodel_env import Episodes
from worldmodel_env.errors import UserError

IMAGE_SPACE = spaces.Box(0, 255, (16, 16, 3), np.uint8)


@pytest.fixture(autouse=True)
def use_temporary_minari_root(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "root"))


def create_episode_buffer(observations, actions, seed=0):
    """Return an episode that terminates at its last step."""
    num_steps = len(actions)
    return EpisodeBuffer(
        id=0,
        seed=seed,
        observations=observations,
        actions=actions,
        rewards=[0.5] * num_steps,
        terminations=[False] * (num_steps - 1) + [True],
        truncations=[False] * num_steps,
        infos={},
    )


def write_and_import(buffer, **dataset_options):
    minari.create_dataset_from_buffers("external-v0", [buffer], **dataset_options)
    return import_episodes("root/external-v0", "imported")


def test_export_is_lossless_and_readable_by_minari(push_episodes):
    worldmodel.export(push_episodes.directory, "root/push-v0")
    dataset = minari.load_dataset("push-v0")
    assert dataset.total_steps == 6 * 32
    np.testing.assert_array_equal(dataset[2].observations["pixels"], push_episodes[2].frames)
    imported_episodes = import_episodes("root/push-v0", "imported")
    assert imported_episodes.read_headers() == push_episodes.read_headers()
    np.testing.assert_array_equal(imported_episodes[2].masks, push_episodes[2].masks)


@pytest.mark.parametrize(
    ("out", "expected_id", "expected_namespaces"),
    [
        ("root/mine-v3", "mine-v3", []),
        ("root/mine", "mine-v0", []),
        ("./root/../root/lab/dots/mine", "lab/dots/mine-v0", ["lab", "lab/dots"]),
    ],
)
def test_minari_lists_and_loads_export(out, expected_id, expected_namespaces):
    worldmodel.collect("Corridor-v0", "episodes", 2, workers=1)
    assert worldmodel.export("episodes", out)["dataset_id"] == expected_id
    assert list(minari.list_local_datasets()) == [expected_id]
    assert minari.load_dataset(expected_id).total_episodes == 2
    assert list_local_namespaces() == expected_namespaces


@pytest.mark.parametrize("out", ["root", "root/my data-v0", "root/a/mine-v0", "root/data/mine-v0"])
def test_invalid_dataset_id_is_rejected(out):
    worldmodel.collect("Corridor-v0", "episodes", 1, workers=1)
    with pytest.raises(UserError, match="not a valid dataset id"):
        worldmodel.export("episodes", out)
    assert not Path("root").exists()


def test_export_fills_working_directory(monkeypatch):
    worldmodel.collect("Corridor-v0", "episodes", 1, workers=1)
    Path("mine").mkdir()
    monkeypatch.chdir("mine")
    assert worldmodel.export("../episodes", ".")["dataset_id"] == "mine-v0"
    assert import_episodes(".", "imported").read_headers() == Episodes("../episodes").read_headers()
    assert not Path("../root").exists()


@pytest.mark.filterwarnings("ignore::UserWarning:minari")
def test_jpeg_encoded_dataset_is_imported():
    frames = create_clip()
    action_space = spaces.Discrete(2, start=1)
    (episode,) = write_and_import(
        create_episode_buffer(frames, [1, 2] * 5 + [2], seed=2**60),
        observation_space=spaces.Box(0, 255, frames.shape[1:], np.uint8),
        action_space=action_space,
    )
    assert np.abs(episode.frames - frames.astype(int)).mean() < 3
    assert episode.source.actions.to_space() == action_space
    assert episode.terminated[-1]
    assert episode.actions[0] == 1
    assert episode.seed is None


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_time_limit_is_imported():
    episodes = write_and_import(
        create_episode_buffer(create_gray_ramp(2), [1]),
        env="CartPole-v1",
        observation_space=IMAGE_SPACE,
        action_space=spaces.Discrete(2),
    )
    assert episodes.get_common_source().time_limit == 500


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_nested_camera_is_imported():
    episodes = write_and_import(
        create_episode_buffer({"sensors": {"front": create_gray_ramp(2)}}, [1]),
        observation_space=spaces.Dict(sensors=spaces.Dict(front=IMAGE_SPACE)),
        action_space=spaces.Discrete(2),
    )
    assert episodes[0].frames[:, 0, 0, 0].tolist() == [0, 4]
