import gymnasium

from benchmarks.workloads import PUSH_ENV_ID, create_env_workload, create_sb3_workload, create_vector_env_workload
from worldmodel_env.sb3 import make_vec_env


def test_env_workload_resets_at_the_time_limit(model):
    env = gymnasium.wrappers.RecordEpisodeStatistics(gymnasium.make(PUSH_ENV_ID, model=model, horizon=2))
    assert create_env_workload(env, num_steps=6)() == 6
    assert list(env.length_queue) == [2, 2, 2]


def test_vector_env_workload_does_not_count_autoreset_steps(model):
    envs = gymnasium.make_vec(PUSH_ENV_ID, 3, model=model, horizon=2)
    # Steps 3 and 6 are resets.
    assert create_vector_env_workload(envs, num_steps=6)() == 3 * 4


def test_sb3_workload_counts_every_step(model):
    envs = make_vec_env(PUSH_ENV_ID, 3, model=model, horizon=2)
    assert create_sb3_workload(envs, num_steps=6)() == 3 * 6
    assert envs.episode_count == 3 * 3
