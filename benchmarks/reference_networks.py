"""The networks of other projects that the speed benchmarks compare with.

They have their default sizes and random weights, which do not affect the run time. Install them with:

    pip install einops && pip install --no-deps stable-worldmodel==0.1.1
"""

import importlib.util
from collections.abc import Callable, Sequence
from importlib.metadata import distribution
from itertools import product
from types import ModuleType, SimpleNamespace

import torch
from torch import Tensor

from benchmarks.timing import Workload, measure_throughput
from worldmodel_env.errors import require_dependency

INSTALL_COMMAND = "pip install einops && pip install --no-deps stable-worldmodel==0.1.1"
ACTION_DIM = 9

type StepFunction = Callable[[Tensor, Tensor], Tensor]
"""Maps a batch of states and a batch of actions to the next states."""
type NetworkBuilder = Callable[[int, torch.dtype], tuple[StepFunction, Tensor]]
"""Maps a batch size and a dtype to a network's step function and initial state."""


def build_lewm(batch_size: int, dtype: torch.dtype) -> tuple[StepFunction, Tensor]:
    """Build LeWM's predictor, without its encoder. The state is a window of three frame embeddings."""
    num_frames = 3
    width = 192
    predictor = _import_networks("lewm").Predictor(
        num_frames=num_frames,
        depth=6,
        heads=16,
        input_dim=width,
        hidden_dim=width,
        output_dim=width,
        dim_head=64,
        mlp_dim=2048,
    )
    predictor.to(dtype).eval()
    # These serve both as the initial window and as the action embeddings.
    embeddings = torch.randn(batch_size, num_frames, width, dtype=dtype)

    def step(window: Tensor, actions: Tensor) -> Tensor:
        prediction = predictor(window, embeddings)[:, -1:]
        return torch.cat([window[:, 1:], prediction], 1)

    return step, embeddings


def build_tdmpc2(batch_size: int, dtype: torch.dtype) -> tuple[StepFunction, Tensor]:
    """Build TD-MPC2's dynamics and reward networks, without its encoder, policy and Q ensemble."""
    latent_dim = 128
    width = 384
    num_reward_bins = 101
    networks = _import_networks("tdmpc2")
    sim_norm = networks.SimNorm(SimpleNamespace(wm={}))
    dynamics = networks.mlp(latent_dim + ACTION_DIM, width, latent_dim, act=sim_norm).to(dtype).eval()
    reward_head = networks.mlp(latent_dim + ACTION_DIM, width, num_reward_bins).to(dtype).eval()

    def step(state: Tensor, actions: Tensor) -> Tensor:
        inputs = torch.cat([state, actions.to(dtype)], 1)
        reward_head(inputs)
        return dynamics(inputs)

    return step, torch.rand(batch_size, latent_dim, dtype=dtype)


def build_dinov2(batch_size: int, dtype: torch.dtype) -> tuple[StepFunction, Tensor]:
    """Build DINOv2-S. The state is a batch of 224 x 224 frames, which each step encodes."""
    with require_dependency("The DINOv2 benchmark", "pip install transformers"):
        from transformers import Dinov2Config, Dinov2Model

    network = Dinov2Model(Dinov2Config(hidden_size=384, num_attention_heads=6)).to(dtype).eval()

    def step(frames: Tensor, actions: Tensor) -> Tensor:
        network(frames)
        return frames

    return step, torch.randn(batch_size, 3, 224, 224, dtype=dtype)


def select_fastest_workload(
    build_network: NetworkBuilder,
    batch_sizes: Sequence[int],
    dtypes: Sequence[torch.dtype],
    num_steps: int,
    device: str = "cpu",
) -> Workload:
    """Return the rollout workload with the batch size and dtype at which a network has its highest throughput.

    Args:
        build_network: One of this module's `build_*` functions.
        batch_sizes: The candidate batch sizes.
        dtypes: The candidate dtypes.
        num_steps: Rollout length.
        device: The torch device.
    """
    workloads = {
        f"{batch_size} {dtype}": _create_rollout_workload(build_network, batch_size, dtype, num_steps, device)
        for batch_size, dtype in product(batch_sizes, dtypes)
    }
    throughputs = measure_throughput(workloads, num_rounds=1)
    fastest_name = max(throughputs, key=lambda name: throughputs[name])
    return workloads[fastest_name]


def _create_rollout_workload(
    build_network: NetworkBuilder, batch_size: int, dtype: torch.dtype, num_steps: int, device: str
) -> Workload:
    with torch.device(device):
        step, initial_state = build_network(batch_size, dtype)
        actions = torch.rand(batch_size, ACTION_DIM)

    def run_rollout() -> int:
        state = initial_state
        for _ in range(num_steps):
            state = step(state, actions)
        state.flatten()[0].item()  # Synchronizes with a GPU.
        return num_steps * batch_size

    return run_rollout


def _import_networks(name: str) -> ModuleType:
    """Import a module of stable-worldmodel by its path, since the package's __init__ imports its simulators."""
    with require_dependency("The speed comparison", INSTALL_COMMAND):
        path = distribution("stable-worldmodel").locate_file(f"stable_worldmodel/wm/{name}/module.py")
        spec = importlib.util.spec_from_file_location(name, str(path))
        assert spec is not None
        assert spec.loader is not None
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    return module
