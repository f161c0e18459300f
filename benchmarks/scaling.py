"""Measures every shipped model through every interface, at several batch sizes, on one CPU thread."""

import json

import gymnasium
import numpy as np
import torch

import worldmodel_env
from benchmarks.timing import Workload, measure_throughput
from benchmarks.workloads import (
    create_call_workload,
    create_env_workload,
    create_sb3_workload,
    create_vector_env_workload,
)
from planners import MPC
from worldmodel_env import WorldModel
from worldmodel_env.sb3 import make_vec_env
from worldmodel_env.worlds import PRETRAINED_WORLDS

VECTOR_ENV_SIZES = (1, 16, 256, 1024, 16_384)
SB3_ENV_SIZES = (16, 256)
MODEL_BATCH_SIZES = (1, 64)
ROLLOUT_LENGTH = 8
TRANSITION_BUDGET = 2**15
"""Approximate number of transitions in a workload with many envs."""


def create_env_workloads(env_id: str) -> dict[str, Workload]:
    """Return the workloads of the three env interfaces of an Imagined-* id."""
    workloads = {"make": create_env_workload(gymnasium.make(env_id), num_steps=256)}
    for num_envs in VECTOR_ENV_SIZES:
        num_steps = max(2, min(66, TRANSITION_BUDGET // num_envs))
        envs = gymnasium.make_vec(env_id, num_envs)
        workloads[f"make_vec {num_envs}"] = create_vector_env_workload(envs, num_steps)
        if num_envs in SB3_ENV_SIZES:
            workloads[f"sb3 {num_envs}"] = create_sb3_workload(make_vec_env(env_id, num_envs), num_steps)
    return workloads


def create_model_workloads(model: WorldModel, batch_size: int) -> dict[str, Workload]:
    """Return the workloads of rollouts, encoding, decoding and planning at one `batch_size`."""
    state = model.burn_in_state(model.initial_states, torch.arange(batch_size))
    frames = model.decode(state.slots)[:, None]
    proprio = np.zeros((batch_size, 1, model.card.proprio_size))
    num_transitions = batch_size * ROLLOUT_LENGTH
    encoded_actions = model.action_codec.sample_uniform(num_transitions)
    actions = model.action_codec.decode(encoded_actions).unflatten(0, (batch_size, ROLLOUT_LENGTH))
    return {
        f"rollout {batch_size}": create_call_workload(num_transitions, model.rollout, state, actions),
        f"encode {batch_size}": create_call_workload(batch_size, model.encoder, frames, proprio),
        f"decode {batch_size}": create_call_workload(batch_size, model.decode, state.slots),
        f"MPC {batch_size}": create_call_workload(batch_size, MPC(model).act, state.observation.numpy()),
    }


@torch.no_grad()
def main() -> None:
    """Print each world's throughputs, per second, as JSON."""
    torch.set_num_threads(1)
    throughputs = {}
    for name, world in PRETRAINED_WORLDS.items():
        model = worldmodel_env.load(name)
        workloads = create_env_workloads(world.imagined_id)
        for batch_size in MODEL_BATCH_SIZES:
            workloads |= create_model_workloads(model, batch_size)
        throughputs[name] = measure_throughput(workloads, num_rounds=3)
    print(json.dumps(throughputs, indent=1))


if __name__ == "__main__":
    main()
