import json
import shutil
from dataclasses import replace

import h5py
import numpy as np
import pytest

import worldmodel
from support.clips import create_gray_ramp
from support.format1 import FIXTURE_DIRECTORY
from worldmodel_env.episodes import Episode, Episodes
from worldmodel_env.episodes.store import compute_digest, read_episode, write_episode
from worldmodel_env.errors import UserError

EPISODE_DIRECTORY = FIXTURE_DIRECTORY / "push" / "episodes"


def update_header(file, **changes):
    header = json.loads(file.attrs["header"]) | changes
    file.attrs["header"] = np.bytes_(json.dumps(header))


def replace_dataset(file, name, *args, **kwargs):
    del file[name]
    file.create_dataset(name, *args, **kwargs)


def test_episode_round_trips(tmp_path):
    expected = Episodes(EPISODE_DIRECTORY)[0]
    write_episode(expected, tmp_path / "copy.h5")
    episode = read_episode(tmp_path / "copy.h5")
    np.testing.assert_equal(episode.get_arrays(), expected.get_arrays())
    assert Episodes(tmp_path).read_header(0) == Episodes(EPISODE_DIRECTORY).read_header(0)


def test_digest_covers_rewards_but_not_masks():
    episode = Episode(create_gray_ramp(3), rewards=np.zeros(2, np.float32))
    assert compute_digest(replace(episode, masks=np.ones((3, 16, 16), np.uint8))) == compute_digest(episode)
    assert compute_digest(replace(episode, rewards=np.ones(2, np.float32))) != compute_digest(episode)


@pytest.mark.parametrize(
    ("modify_file", "message"),
    [
        (lambda file: update_header(file, format=2), "format 2.*upgrade"),
        (lambda file: update_header(file, steps=10**12), "over the limits"),
        (lambda file: update_header(file, steps=2), r"shape \(4, .*header declares \(3, "),
        (lambda file: file.attrs.pop("header"), "header"),
        (lambda file: replace_dataset(file, "actions", (10**6, 10**6), "f", chunks=True), "GiB"),
        (lambda file: replace_dataset(file, "rewards", data=["a"] * 3), "not an array of numbers"),
        (lambda file: replace_dataset(file, "rewards", (3,), "f", external="x"), "another file"),
    ],
)
def test_foreign_newer_or_oversized_episode_is_rejected_by_name(tmp_path, modify_file, message):
    directory = shutil.copytree(EPISODE_DIRECTORY, tmp_path / "data")
    path = next(directory.iterdir())
    with h5py.File(path, "r+") as file:
        modify_file(file)
    with pytest.raises(UserError, match=f"{path.name}.*{message}"):
        worldmodel.inspect(directory)


def test_truncation_or_bit_flip_is_never_misread(tmp_path):
    episodes = Episodes(EPISODE_DIRECTORY)
    contents = episodes.paths[0].read_bytes()
    expected_digest = episodes.read_header(0).digest
    offsets = np.random.default_rng(0).integers(len(contents), size=120)
    num_rejected = 0
    for index, offset in enumerate(offsets):
        corrupted = bytearray(contents)
        if index % 4 == 0:
            del corrupted[offset:]
        else:
            corrupted[offset] ^= 0b100
        (tmp_path / "corrupted.h5").write_bytes(corrupted)
        try:
            episode = Episodes(tmp_path)[0]
        except UserError as error:
            assert "corrupted.h5" in str(error)
            num_rejected += 1
        else:
            assert compute_digest(episode) == expected_digest
    assert num_rejected > 90
