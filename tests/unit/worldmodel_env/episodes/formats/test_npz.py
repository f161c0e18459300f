import numpy as np
import pytest
from gymnasium import spaces

from support.clips import create_clip, create_gray_ramp, import_episodes
from worldmodel_env.errors import UserError


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"actions": np.zeros((12, 2))}, "before or after its step"),
        ({"frames": create_clip() / 255}, "1 or 255"),
        ({"frames": np.zeros((12, 3, 9, 3), np.uint8)}, "axes"),
        ({"obs": create_clip()}, "--camera"),
        ({"dones": np.zeros(11)}, "termination or truncation"),
        ({"terminated": np.arange(11) == 4}, "separate file"),
        ({"rewards": np.zeros(5)}, "need 11 entries"),
        ({"rewards": np.array([None] * 11)}, "allow_pickle=False"),
    ],
)
def test_ambiguous_archive_is_rejected_with_cause(tmp_path, arrays, message):
    np.savez(tmp_path / "run.npz", **({"frames": create_clip()} | arrays))
    with pytest.raises(UserError, match=rf"run\.npz.*{message}"):
        import_episodes(tmp_path / "run.npz")


@pytest.mark.parametrize(
    ("actions", "expected_space"),
    [
        ([[-0.5], [2.0]], spaces.Box(-0.5, 2, (1,))),
        ([3, 1], spaces.Discrete(3, start=1)),
        ([True, False], spaces.Discrete(2)),
        ([[0, 2], [1, 0]], spaces.MultiDiscrete([2, 3])),
        ([[True, False], [True, True]], spaces.MultiBinary(2)),
    ],
)
def test_action_space_is_inferred_from_actions(tmp_path, actions, expected_space):
    np.savez(tmp_path / "run.npz", frames=create_gray_ramp(3), actions=actions)
    (episode,) = import_episodes(tmp_path / "run.npz")
    assert episode.source.actions.to_space() == expected_space
    np.testing.assert_array_equal(episode.actions, actions)
