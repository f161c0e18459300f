import pytest

from worldmodel.pipelines.recording_schedule import RecordingSchedule
from worldmodel_env.errors import UserError
from worldmodel_env.worlds import TUNING_SEED


def test_consecutive_run_seeds_get_disjoint_episode_seeds():
    schedule = RecordingSchedule(num_initial_episodes=10, num_rounds=2, num_round_episodes=3)
    assert schedule.allocate_seeds(0) == range(16)
    assert schedule.allocate_seeds(1) == range(16, 32)


@pytest.mark.parametrize("run_seed", [0, 161, 162, 10**6, 2**63 - 1])
def test_episode_seeds_are_below_tuning_seeds(run_seed):
    assert RecordingSchedule(None, 3, None).allocate_seeds(run_seed)[-1] < TUNING_SEED


def test_schedule_that_exhausts_training_seeds_is_rejected():
    with pytest.raises(UserError, match=f"below {TUNING_SEED}"):
        RecordingSchedule(TUNING_SEED, 0, None)
