"""Envs in worker processes, the global state of the caller, and the independence of real scores from the model."""

import copy

import gymnasium
import numpy as np
import pytest

import worldmodel
from support.commands import run_python

WORKER_PROCESS_PROGRAM = """
import gymnasium, numpy as np, torch, collectors
from stable_baselines3.common.vec_env import SubprocVecEnv

if __name__ == "__main__":
    torch.set_num_threads(2)
    actions = np.full((2, 9), 0.5, np.float32)
    for env_id in ("collectors:Imagined-CausalWorldPush-v0", "collectors:Real-CausalWorldPush-v0"):
        with gymnasium.make(env_id) as env:
            env.reset(seed=1)
            expected = env.step(actions[0])[0]

        envs = gymnasium.make_vec(env_id, 2, "async")
        envs.reset(seed=0)
        np.testing.assert_allclose(envs.step(actions)[0][1], expected, atol=1e-4)
        envs.close()

        envs = SubprocVecEnv([lambda: gymnasium.make(env_id)] * 2)
        envs.seed(0)
        envs.reset()
        np.testing.assert_allclose(envs.step(actions)[0][1], expected, atol=1e-4)
        envs.close()
"""

GLOBAL_STATE_PROGRAM = """
import logging, os, random, gymnasium, numpy as np, torch

def get_global_state():
    return {
        "rng": (random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()),
        "num_threads": torch.get_num_threads(),
        "logging": (logging.root.level, list(logging.root.handlers), logging.root.manager.disable),
        "working_directory": os.getcwd(),
    }

torch.set_num_threads(3)
expected = get_global_state()

import collectors, worldmodel
from worldmodel_env.sb3 import make_vec_env
from worldmodel_env.worlds import WORLDS

for world in WORLDS.values():
    for env_id in (world.imagined_id, world.real_id):
        with gymnasium.make(env_id) as env:
            env.reset()
            env.step(env.action_space.sample())
make_vec_env("Imagined-CausalWorldPush-v0", 4).reset()
assert torch.get_num_threads() == 3

torch.set_num_threads(1)
expected["num_threads"] = 1
worldmodel.fit("causalworld-push", "model", episodes=2, rounds=0, round_episodes=1, preset="tiny", steps=4, workers=1)
worldmodel.evaluate("model", "model-episodes/first", "report.html", allow_training_episodes=True)
changed_keys = [key for key, value in get_global_state().items() if value != expected[key]]
assert not changed_keys, changed_keys
"""


@pytest.mark.parametrize(
    "program",
    [WORKER_PROCESS_PROGRAM, GLOBAL_STATE_PROGRAM],
    ids=["envs run in worker processes", "global state is unchanged"],
)
def test_program_passes_in_new_interpreter(tmp_path, program):
    (tmp_path / "program.py").write_text(program)
    process = run_python("program.py", cwd=tmp_path, timeout=200)
    assert process.returncode == 0, process.stderr[-2000:]


def test_plan_reports_real_success_regardless_of_predicted_success(model):
    optimistic_model = copy.deepcopy(model)
    success_index = 2
    optimistic_model.outcome.layers[-1].bias[success_index] = 1e3
    imagined_env = gymnasium.make("Imagined-v0", model=optimistic_model)
    imagined_env.reset(seed=0)
    *_, info = imagined_env.step(np.zeros(9, np.float32))
    assert info["is_success"]
    result = worldmodel.plan(
        optimistic_model, 2, planner="none", prior="none", baselines=False, seed=900_000, workers=1
    )
    assert result["success_rate"] == 0
