"""Resumable training of a Stable-Baselines3 agent in imagination."""

import hashlib
import time
from pathlib import Path

import safetensors.torch
import torch
from tqdm.auto import tqdm

from worldmodel.pipelines.algorithms import ALGORITHMS, create_agent
from worldmodel_env.files import write_atomic
from worldmodel_env.model import WorldModel
from worldmodel_env.random_state import preserve_global_rng_state
from worldmodel_env.sb3 import make_vec_env
from worldmodel_env.training.class_hash import compute_class_hash, compute_package_hash
from worldmodel_env.training.stage_cache import read_checkpoint

# worldmodel_env.sb3 is imported first, because it gives the install command if Stable-Baselines3 is missing.
# isort: split
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback

ROLLOUT_HORIZON = 16
"""Length of a training episode, in steps. Short rollouts limit the accumulation of model error."""
CHECKPOINT_INTERVAL_SECONDS = 20


def train_in_imagination(
    model: WorldModel,
    algorithm_name: str,
    num_steps: int | None,
    use_slot_extractor: bool,
    seed: int,
    checkpoint_directory: Path,
) -> BaseAlgorithm:
    """Train an agent on short imagined episodes that start from any stored state.

    Args:
        model: The world model.
        algorithm_name: A key of `ALGORITHMS`.
        num_steps: Total number of imagined steps. None means the algorithm's default.
        use_slot_extractor: Whether the policy uses `SlotExtractor` instead of flattening the observation.
        seed: Seed of the envs and the agent.
        checkpoint_directory: Where the policy weights are saved. A call with equal arguments resumes from them.

    Returns:
        The trained agent.
    """
    config = ALGORITHMS[algorithm_name]
    num_steps = num_steps or config.num_steps
    key = compute_checkpoint_key(model, algorithm_name, num_steps, use_slot_extractor, seed)
    checkpoint_path = checkpoint_directory / f"{key}.safetensors"
    envs = make_vec_env("Imagined-v0", config.num_envs, seed, model=model, horizon=ROLLOUT_HORIZON, starts="any")
    with preserve_global_rng_state():
        agent = create_agent(config, envs, model, use_slot_extractor, seed)
        if checkpoint_path.exists():
            _load_checkpoint(agent, checkpoint_path)
        steps_remaining = max(0, num_steps - agent.num_timesteps)
        callback = _ProgressCallback(checkpoint_path, num_steps)
        return agent.learn(steps_remaining, callback, reset_num_timesteps=False)


def compute_checkpoint_key(model: WorldModel, *arguments: object) -> str:
    """Hash everything that determines an agent's training: the model, the code that runs it, and `arguments`."""
    weights = safetensors.torch.save({name: tensor.contiguous() for name, tensor in model.state_dict().items()})
    description = (model.card, compute_class_hash(type(model.dynamics)), compute_package_hash(), arguments)
    return hashlib.sha256(weights + repr(description).encode()).hexdigest()[:16]


def _save_checkpoint(agent: BaseAlgorithm, path: Path) -> None:
    # Cloned, because safetensors rejects tensors that share memory, such as those of a shared feature extractor.
    tensors = {name: tensor.clone() for name, tensor in agent.policy.state_dict().items()}
    tensors["steps"] = torch.tensor(agent.num_timesteps)
    write_atomic(path, safetensors.torch.save(tensors))


def _load_checkpoint(agent: BaseAlgorithm, path: Path) -> None:
    tensors = read_checkpoint(path)
    agent.num_timesteps = int(tensors.pop("steps"))
    agent.policy.load_state_dict(tensors)


class _ProgressCallback(BaseCallback):
    """Shows a progress bar, and saves a checkpoint periodically and at the end of training."""

    def __init__(self, checkpoint_path: Path, num_steps: int) -> None:
        super().__init__()
        self.checkpoint_path = checkpoint_path
        self.num_steps = num_steps

    def _on_training_start(self) -> None:
        self.progress_bar = tqdm(
            total=self.num_steps, initial=self.num_timesteps, desc="imagined steps", unit_scale=True, mininterval=1
        )
        self.last_save_time = time.monotonic()

    def _on_step(self) -> bool:
        self.progress_bar.update(min(self.num_timesteps, self.num_steps) - self.progress_bar.n)
        if time.monotonic() - self.last_save_time > CHECKPOINT_INTERVAL_SECONDS:
            _save_checkpoint(self.model, self.checkpoint_path)
            self.last_save_time = time.monotonic()
        return True

    def _on_training_end(self) -> None:
        _save_checkpoint(self.model, self.checkpoint_path)
        self.progress_bar.close()
