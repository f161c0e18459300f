"""Import of files from robomimic's own writer."""

import sys
from unittest import mock

import h5py
import numpy as np
import pytest

from support.clips import create_clip, import_episodes
from worldmodel_env.errors import UserError

NUM_STEPS = 11


def create_observation(step_index):
    frame = create_clip()[step_index]
    return {
        "agentview_image": frame,
        "hand_image": np.zeros_like(frame),
        "robot0_eef_pos": 3 * step_index + np.arange(3),
    }


def convert_states_to_observations(states_path, output_name, has_next_obs):
    """Run robomimic's script on a mock simulator whose state is the step index."""
    # The script uses this module only to find the env's name, and it would import torchvision.
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "robomimic.utils.file_utils", mock.Mock())
        from robomimic.scripts import dataset_states_to_obs as script

    env = mock.Mock(script.EnvBase)
    env.reset_to.side_effect = lambda state: create_observation(state["states"])
    env.get_reward.return_value = 1.0
    env.step.return_value = (create_observation(NUM_STEPS), 1.0, False, {})
    env.is_success.return_value = {"task": True}
    env.serialize.return_value = {"env_name": "Lift"}
    arguments = mock.Mock(
        dataset=str(states_path),
        output_name=output_name,
        n=None,
        done_mode=2,
        copy_rewards=False,
        copy_dones=False,
        exclude_next_obs=not has_next_obs,
    )
    with mock.patch.multiple(
        script.EnvUtils, create_env_for_data_processing=lambda **_: env, is_robosuite_env=lambda _: False
    ):
        script.dataset_states_to_obs(arguments)


@pytest.mark.parametrize(("has_next_obs", "expected_num_frames"), [(True, NUM_STEPS + 1), (False, NUM_STEPS)])
def test_frames_are_aligned_with_actions(tmp_path, has_next_obs, expected_num_frames):
    with h5py.File(tmp_path / "states.hdf5", "w") as file:
        for demo_index in (10, 2):
            demo = file.create_group(f"data/demo_{demo_index}")
            demo["actions"] = np.full((NUM_STEPS, 7), 1 / demo_index)
            demo["states"] = np.arange(NUM_STEPS)
    convert_states_to_observations(tmp_path / "states.hdf5", "demo.hdf5", has_next_obs)
    with pytest.raises(UserError, match=r"hand_image.*--camera"):
        import_episodes(tmp_path / "demo.hdf5")

    episode, _ = import_episodes(tmp_path / "demo.hdf5", camera="agentview_image", proprio=["robot0_eef_pos"])
    np.testing.assert_array_equal(episode.frames, create_clip()[:expected_num_frames])
    assert episode.actions[0, 0] == 0.5
    assert episode.proprio[-1, 0] == 3 * episode.steps
    assert not episode.terminated.any()
