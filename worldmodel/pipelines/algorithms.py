"""Stable-Baselines3 algorithms, with hyperparameters for hundreds of imagined envs in one batch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from worldmodel.arguments import check_choice
from worldmodel_env.errors import UserError
from worldmodel_env.model import ModelCard, WorldModel
from worldmodel_env.sb3 import SlotExtractor

# worldmodel_env.sb3 is imported first, because it gives the install command if Stable-Baselines3 is missing.
# isort: split
from stable_baselines3 import DQN, PPO, SAC
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.buffers import NStepReplayBuffer
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecEnv, VecNormalize


@dataclass(frozen=True, kw_only=True)
class AlgorithmConfig:
    """An algorithm and its hyperparameters."""

    algorithm_class: Callable[..., BaseAlgorithm]
    """The Stable-Baselines3 class."""
    action_kinds: tuple[str, ...] | None
    """The values of `ActionSpec.kind` that the algorithm supports. None means all."""
    num_envs: int
    """Number of parallel imagined envs."""
    num_steps: int
    """Default number of training steps, summed over the envs."""
    settings: dict[str, Any]
    """Keyword arguments of `algorithm_class`."""
    policy_kwargs: dict[str, Any]
    """Keyword arguments of its policy."""
    derive_settings: Callable[[ModelCard], dict[str, Any]] = lambda _card: {}
    """Returns further keyword arguments of `algorithm_class`, which depend on the model."""


def _derive_sac_settings(card: ModelCard) -> dict[str, Any]:
    return {
        # Above the default of -action_size, so that the policy is robust to the model's errors.
        "target_entropy": -card.actions.size / 3,
        # SAC's `n_steps` argument does the same, but causes a warning whenever the agent is loaded.
        "replay_buffer_class": NStepReplayBuffer,
        "replay_buffer_kwargs": {"n_steps": 3, "gamma": card.architecture.discount},
    }


ALGORITHMS = {
    "ppo": AlgorithmConfig(
        algorithm_class=PPO,
        action_kinds=None,
        num_envs=512,
        num_steps=3_000_000,
        settings={
            "n_steps": 16,
            "batch_size": 1024,
            "n_epochs": 4,
            "gae_lambda": 0.9,
            "learning_rate": LinearSchedule(1.5e-3, 0, 1),
        },
        policy_kwargs={"net_arch": [128, 128], "activation_fn": torch.nn.SiLU, "log_std_init": -0.7},
    ),
    "sac": AlgorithmConfig(
        algorithm_class=SAC,
        action_kinds=("Box", "IntegerBox"),
        num_envs=256,
        num_steps=2_500_000,
        settings={
            "gradient_steps": 4,
            "buffer_size": 300_000,
            "learning_starts": 10_000,
            "tau": 0.02,
            "ent_coef": "auto_0.02",
            "learning_rate": LinearSchedule(2e-3, 5e-5, 1),
        },
        policy_kwargs={"net_arch": {"pi": [128, 128], "qf": [192, 192]}, "activation_fn": torch.nn.SiLU},
        derive_settings=_derive_sac_settings,
    ),
    "dqn": AlgorithmConfig(
        algorithm_class=DQN,
        action_kinds=("Discrete",),
        num_envs=64,
        num_steps=1_000_000,
        settings={
            "train_freq": 1,
            "gradient_steps": 2,
            "batch_size": 256,
            "target_update_interval": 5000,
            "learning_rate": LinearSchedule(1e-3, 1e-4, 1),
        },
        policy_kwargs={"net_arch": [128, 128], "activation_fn": torch.nn.SiLU},
    ),
}


def check_algorithm(algorithm_name: str, model: WorldModel) -> None:
    """Raise UserError unless `algorithm_name` names an algorithm that can train in `model`."""
    check_choice("algo", algorithm_name, ALGORITHMS)
    model.card.require_signal("actions", "Learning")
    model.card.require_signal("rewards", "Learning")
    supported_names = [
        name
        for name, config in ALGORITHMS.items()
        if config.action_kinds is None or model.card.actions.kind in config.action_kinds
    ]
    if algorithm_name not in supported_names:
        raise UserError(
            f"algo is {algorithm_name!r}, which does not support the action space {model.action_space}. "
            f"Choose {' or '.join(supported_names)}."
        )


def create_agent(
    config: AlgorithmConfig, envs: VecEnv, model: WorldModel, use_slot_extractor: bool, seed: int
) -> BaseAlgorithm:
    """Create an untrained agent.

    Args:
        config: The algorithm and its hyperparameters.
        envs: The training envs, imagined or real.
        model: Provides the discount factor, the action size and the device.
        use_slot_extractor: Whether the policy uses `SlotExtractor` instead of flattening the observation.
        seed: Seed of the agent. Stable-Baselines3 also seeds the global generators with it.
    """
    discount = model.card.architecture.discount
    # Observations are not normalized, so the saved agent acts without the wrapper.
    normalized_envs = VecNormalize(envs, norm_obs=False, gamma=discount)
    policy_kwargs = dict(config.policy_kwargs)
    if use_slot_extractor:
        policy_kwargs["features_extractor_class"] = SlotExtractor
    return config.algorithm_class(
        "MlpPolicy",
        normalized_envs,
        gamma=discount,
        policy_kwargs=policy_kwargs,
        seed=seed,
        device=model.device,
        **config.settings,
        **config.derive_settings(model.card),
    )
