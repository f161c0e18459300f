"""Compares the shipped Push model with its simulator and the reference networks, on one CPU thread.

`benchmarks.reference_networks` lists the packages to install.
"""

import json
import statistics
import subprocess
import sys
import time

import gymnasium
import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

import collectors  # noqa: F401 (registers the Real-* and Pixels-* ids)
import worldmodel_env
from benchmarks.reference_networks import build_dinov2, build_lewm, build_tdmpc2, select_fastest_workload
from benchmarks.timing import Workload, measure_throughput
from benchmarks.workloads import (
    CEM_HORIZON,
    CEM_ITERATIONS,
    CEM_SAMPLES,
    PUSH_ENV_ID,
    create_call_workload,
    create_cem_planner,
    create_env_workload,
    create_planning_workload,
    create_sb3_workload,
    create_vector_env_workload,
)
from planners import MPC
from worldmodel_env import WorldModel
from worldmodel_env.envs.online_encoder import OnlineEncoder
from worldmodel_env.sb3 import make_vec_env

REAL_ENV_ID = "Real-CausalWorldPush-v0"
PIXELS_ENV_ID = "Pixels-CausalWorldPush-v0"
FIRST_STEP_PROGRAM = f"""
import gymnasium
env = gymnasium.make("worldmodel_env:{PUSH_ENV_ID}")
env.reset()
env.step([0.0] * 9)
"""
RATIOS = [
    ("make_vec 1024", "LeWM"),
    ("make_vec 1024", "real twin, full meshes"),
    ("make_vec 1024", "real twin"),
    ("make_vec 1024", "TD-MPC2"),
    ("sb3 256", "make_vec 256"),
    ("make", "real twin, full meshes"),
    ("make", "real twin"),
    ("plans", "LeWM plans"),
    ("plans", "TD-MPC2 plans"),
    ("plans of 25 steps", "LeWM plans"),
    ("frames", "DINOv2-S frames"),
    ("FLOP in make_vec", "FLOP in a large product"),
]
"""The numerator and denominator of each reported throughput ratio."""


def create_matmul_workload(dtype: torch.dtype, size: int) -> Workload:
    """Return one product of `size` x `size` matrices, counted in floating-point operations."""
    matrix = torch.randn(size, size).to(dtype)
    return create_call_workload(2 * size**3, torch.matmul, matrix, matrix)


def select_dtypes() -> list[torch.dtype]:
    """Return the dtypes that this CPU multiplies at more than half the speed of the faster one.

    Without hardware support, timing a reference network in bfloat16 takes an hour.
    """
    dtypes = [torch.float32, torch.bfloat16]
    throughputs = measure_throughput({str(dtype): create_matmul_workload(dtype, 256) for dtype in dtypes})
    min_throughput = max(throughputs.values()) / 2
    return [dtype for dtype in dtypes if throughputs[str(dtype)] > min_throughput]


def record_observations(num_frames: int) -> list[dict[str, np.ndarray]]:
    """Return the "pixels" and "proprio" of the first `num_frames` frames of a random episode."""
    with gymnasium.make(PIXELS_ENV_ID) as env:
        observation, _ = env.reset(seed=0)
        observations = [observation]
        while len(observations) < num_frames:
            observation, *_ = env.step(env.action_space.sample())
            observations.append(observation)
    return observations


def create_model_workloads(model: WorldModel) -> dict[str, Workload]:
    """Return the workloads of the envs, the planners and the encoder of the Push `model`."""
    num_clips = 4
    observations = record_observations(num_frames=32)
    clip_frames = np.stack([observation["pixels"] for observation in observations])
    clip_proprio = np.stack([observation["proprio"] for observation in observations])
    frames = np.stack([clip_frames] * num_clips)
    proprio = np.stack([clip_proprio] * num_clips)
    online_encoder = OnlineEncoder(model)
    slot_observation = online_encoder(observations[0])

    def encode_sequentially() -> int:
        for observation in observations:
            online_encoder(observation)
        return len(observations)

    return {
        "real twin, full meshes": create_env_workload(gymnasium.make(REAL_ENV_ID, fine_meshes=True), num_steps=32),
        "real twin": create_env_workload(gymnasium.make(REAL_ENV_ID), num_steps=32),
        "make": create_env_workload(gymnasium.make(PUSH_ENV_ID), num_steps=1024),
        "make_vec 256": create_vector_env_workload(gymnasium.make_vec(PUSH_ENV_ID, 256), num_steps=132),
        "sb3 256": create_sb3_workload(make_vec_env(PUSH_ENV_ID, 256, seed=0), num_steps=128),
        "make_vec 1024": create_vector_env_workload(gymnasium.make_vec(PUSH_ENV_ID, 1024), num_steps=33),
        "plans": create_planning_workload(create_cem_planner(model), slot_observation, num_plans=1),
        "plans of 25 steps": create_planning_workload(create_cem_planner(model, 25), slot_observation, num_plans=1),
        "default plans": create_planning_workload(MPC(model), slot_observation, num_plans=16),
        "frames": create_call_workload(num_clips * len(observations), model.encoder, frames, proprio),
        "frames, one by one": encode_sequentially,
    }


def create_reference_workloads(dtypes: list[torch.dtype]) -> dict[str, Workload]:
    """Return the workloads of the reference networks, each in the fastest of `dtypes`."""
    return {
        "LeWM": select_fastest_workload(build_lewm, [CEM_SAMPLES, 1024], dtypes, num_steps=1),
        "TD-MPC2": select_fastest_workload(build_tdmpc2, [CEM_SAMPLES, 1024], dtypes, num_steps=32),
        "LeWM at 300": select_fastest_workload(build_lewm, [CEM_SAMPLES], dtypes, num_steps=2),
        "TD-MPC2 at 300": select_fastest_workload(build_tdmpc2, [CEM_SAMPLES], dtypes, num_steps=50),
        "DINOv2-S frames": select_fastest_workload(build_dinov2, [1, 4], dtypes, num_steps=1),
        "FLOP in a large product": create_matmul_workload(torch.float32, 1536),
    }


def count_step_flops(model: WorldModel) -> int:
    """Return the floating-point operations in the matrix products of one step, including the heads."""
    state = model.burn_in_state(model.initial_states, torch.arange(1))
    with FlopCounterMode(display=False) as counter:
        model.step(state, model.action_codec.sample_uniform(1))
    return counter.get_total_flops()


def measure_process_time(*arguments: str) -> float:
    """Return the median wall time, in seconds, of five runs of Python with these `arguments`."""
    durations = []
    for _ in range(5):
        start_time = time.perf_counter()
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
        durations.append(time.perf_counter() - start_time)
    return statistics.median(durations)


@torch.no_grad()
def main() -> None:
    """Print the throughputs, their ratios and the start-up times as JSON."""
    torch.set_num_threads(1)
    model = worldmodel_env.load("causalworld-push")
    dtypes = select_dtypes()
    throughputs = measure_throughput(create_model_workloads(model) | create_reference_workloads(dtypes))

    # The cost of a plan with a reference network includes only the network's steps, not the optimizer.
    steps_per_plan = CEM_SAMPLES * CEM_ITERATIONS * CEM_HORIZON
    for name in ("LeWM", "TD-MPC2"):
        throughputs[f"{name} plans"] = throughputs[f"{name} at 300"] / steps_per_plan
    throughputs["FLOP in make_vec"] = count_step_flops(model) * throughputs["make_vec 1024"]

    report = {
        "peers' precisions": [str(dtype) for dtype in dtypes],
        "per second": throughputs,
        "ratios": {
            f"{numerator} / {denominator}": throughputs[numerator] / throughputs[denominator]
            for numerator, denominator in RATIOS
        },
        "seconds": {
            "--help": measure_process_time("-m", "worldmodel", "--help"),
            "import torch": measure_process_time("-c", "import torch"),
            "import to first step": measure_process_time("-c", FIRST_STEP_PROGRAM),
        },
    }
    print(json.dumps(report, indent=1))


if __name__ == "__main__":
    main()
