"""A trained model recognizes its training episodes."""

from dataclasses import replace

import worldmodel
import worldmodel_env
from support.commands import write_episodes
from worldmodel_env import Episodes
from worldmodel_env.metrics.leakage import find_training_episodes


def train_tiny_model(episodes, output_directory):
    worldmodel.train(episodes.directory, output_directory, "tiny")
    return worldmodel_env.load(output_directory)


def test_equal_frames_match_only_if_a_seed_is_unknown(corridor_episodes, tmp_path):
    model = train_tiny_model(corridor_episodes, tmp_path / "model")
    episode = corridor_episodes[0]
    inverted_episode = replace(episode, frames=255 - episode.frames)
    candidates = [
        replace(episode, seed=None),
        replace(episode, seed=1_000_000),
        inverted_episode,
        replace(inverted_episode, seed=None),
    ]
    evaluation_episodes = Episodes(write_episodes(candidates, tmp_path / "candidates"))
    assert find_training_episodes(model, evaluation_episodes) == [tmp_path / "candidates" / "0.h5"]


def test_unseeded_training_episodes_match_seeded_copies(corridor_episodes, tmp_path):
    unseeded_copies = [replace(episode, seed=None) for episode in corridor_episodes]
    model = train_tiny_model(Episodes(write_episodes(unseeded_copies, tmp_path / "unseeded")), tmp_path / "model")
    assert find_training_episodes(model, corridor_episodes) == corridor_episodes.paths
