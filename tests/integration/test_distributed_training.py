"""Data-parallel training under torchrun, on the loopback interface."""

import json
import subprocess
import sys

import torch

import worldmodel_env

OPTIMIZATION_SCRIPT = """
import sys

import torch

from worldmodel_env.training import distributed
from worldmodel_env.training.optimization import fork_seeded_rng, run_optimization

distributed.init_process_group("cpu")
world_size = distributed.get_world_size()
rank = distributed.get_rank()
with fork_seeded_rng(0):
    layer = torch.nn.Linear(3, 1)
    input_shard = torch.randn(8, 3).chunk(world_size)[rank]
    random_samples = []

    def compute_loss():
        random_samples.append(float(torch.rand(())))
        return (layer(input_shard) - input_shard.sum(1, keepdim=True)).square().mean()

    run_optimization("layer", layer, compute_loss, 30, 0.05)
torch.save({"weight": layer.weight, "random_samples": random_samples}, f"{sys.argv[1]}/{world_size}-{rank}.pt")
"""
FIT_SCRIPT = """
import json
import sys

import worldmodel

model_directory, tests_directory = sys.argv[1:]
sys.path.append(tests_directory)
from support.corridor import create_corridor_preset

preset = create_corridor_preset()
result = worldmodel.fit(
    "Corridor-v0", model_directory, episodes=60, rounds=0, round_episodes=6, preset=preset, workers=1
)
# A single write keeps the lines of the two ranks from interleaving.
sys.stdout.write(json.dumps(result["rounds"]) + "\\n")
"""


def run_torchrun(num_processes, script_path, *arguments):
    options = ["--standalone", "--local-addr=127.0.0.1", f"--nproc-per-node={num_processes}"]
    command = [sys.executable, "-m", "torch.distributed.run", *options, script_path, *arguments]
    process = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert process.returncode == 0, process.stderr[-3000:]
    return process.stdout


def test_two_ranks_with_half_a_batch_each_match_one_process(tmp_path):
    script_path = tmp_path / "optimize.py"
    script_path.write_text(OPTIMIZATION_SCRIPT)
    run_torchrun(1, script_path, tmp_path)
    run_torchrun(2, script_path, tmp_path)

    single_process = torch.load(tmp_path / "1-0.pt")
    rank_zero = torch.load(tmp_path / "2-0.pt")
    rank_one = torch.load(tmp_path / "2-1.pt")
    torch.testing.assert_close(rank_zero["weight"], single_process["weight"])
    assert torch.equal(rank_zero["weight"], rank_one["weight"])
    assert rank_zero["random_samples"] != rank_one["random_samples"]


def test_fit_under_torchrun_saves_one_model_that_solves_the_corridor(corridor_model, tmp_path, pytestconfig):
    script_path = tmp_path / "fit.py"
    script_path.write_text(FIT_SCRIPT)
    output = run_torchrun(2, script_path, tmp_path / "model", pytestconfig.rootpath / "tests")

    first_result, second_result = map(json.loads, output.splitlines())
    assert first_result == second_result
    assert first_result["after 0 rounds"]["mean_return"] >= 19
    assert worldmodel_env.load(tmp_path / "model").card == worldmodel_env.load(corridor_model).card
    assert not list(tmp_path.glob(".*"))
