"""Compares the shipped Push model on a GPU with itself on the CPU, and with the reference networks on the GPU.

`benchmarks.reference_networks` lists the packages to install.
"""

import json
from collections.abc import Sequence
from functools import partial

import gymnasium
import torch

import worldmodel_env
from benchmarks.reference_networks import (
    NetworkBuilder,
    build_dinov2,
    build_lewm,
    build_tdmpc2,
    select_fastest_workload,
)
from benchmarks.timing import Workload, measure_throughput
from benchmarks.workloads import (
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
from worldmodel_env.sb3 import make_vec_env

GPU_ENV_SIZES = (1024, 16_384, 262_144)
CPU_ENV_SIZES = (1024,)
NUM_FRAMES = 1024
CLIP_LENGTH = 8
DTYPES = (torch.float32, torch.bfloat16)
REFERENCE_NETWORKS: dict[str, tuple[NetworkBuilder, Sequence[int]]] = {
    "LeWM": (build_lewm, (CEM_SAMPLES, 1024, 16_384)),
    "TD-MPC2": (build_tdmpc2, (CEM_SAMPLES, *GPU_ENV_SIZES)),
    "DINOv2-S": (build_dinov2, (256,)),
}
"""Each network's builder and batch sizes."""


def create_model_workloads(device: str, env_sizes: Sequence[int]) -> dict[str, Workload]:
    """Return the workloads of the Push model.

    Args:
        device: The torch device.
        env_sizes: The number of envs in each Gymnasium VectorEnv.
    """
    model = worldmodel_env.load("causalworld-push", device)
    state = model.burn_in_state(model.initial_states, torch.arange(NUM_FRAMES, device=device))
    observation = state.observation[0].cpu().numpy()
    frames = model.decode(state.slots).unflatten(0, (-1, CLIP_LENGTH))
    proprio = torch.zeros(len(frames), CLIP_LENGTH, model.card.proprio_size)

    workloads = {
        "make": create_env_workload(gymnasium.make(PUSH_ENV_ID, model=model), num_steps=256),
        "sb3 256": create_sb3_workload(make_vec_env(PUSH_ENV_ID, 256, seed=0, model=model), num_steps=64),
    }
    for num_envs in env_sizes:
        envs = gymnasium.make_vec(PUSH_ENV_ID, num_envs, model=model, tensors=True)
        workloads[f"make_vec {num_envs}"] = create_vector_env_workload(envs, num_steps=33)
    workloads["plans"] = create_planning_workload(create_cem_planner(model), observation, num_plans=1)
    workloads["default plans"] = create_planning_workload(MPC(model), observation, num_plans=8)
    workloads["frames"] = create_call_workload(NUM_FRAMES, model.encoder, frames, proprio)
    return workloads


def run_synchronized(workload: Workload) -> int:
    """Run `workload`, and wait for its CUDA kernels so that their time is included."""
    num_units = workload()
    torch.cuda.synchronize()
    return num_units


@torch.no_grad()
def main() -> None:
    """Print the throughputs, per second, as JSON."""
    torch.set_num_threads(1)
    gpu_name = torch.cuda.get_device_name()
    cpu_workloads = create_model_workloads("cpu", CPU_ENV_SIZES)
    workloads = {f"CPU {name}": workload for name, workload in cpu_workloads.items()}
    workloads |= create_model_workloads("cuda", GPU_ENV_SIZES)
    for name, (build_network, batch_sizes) in REFERENCE_NETWORKS.items():
        for batch_size in batch_sizes:
            workload = select_fastest_workload(build_network, [batch_size], DTYPES, num_steps=8, device="cuda")
            workloads[f"{name} {batch_size}"] = workload

    synchronized_workloads = {name: partial(run_synchronized, workload) for name, workload in workloads.items()}
    throughputs = measure_throughput(synchronized_workloads)
    print(json.dumps({"GPU": gpu_name, "torch": torch.__version__} | throughputs, indent=1))


if __name__ == "__main__":
    main()
