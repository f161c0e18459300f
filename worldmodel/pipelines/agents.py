"""Agents that act on slot observations, and their adapters to policies that act on pixels."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
import torch

from collectors import policies
from collectors.experts import has_builtin_expert
from collectors.policies import Behavior, Policy
from worldmodel_env.envs.online_encoder import OnlineEncoder
from worldmodel_env.model import PolicyHead, WorldModel

type Agent = Callable[[np.ndarray], Any]
"""Maps an observation of shape (num_tokens, slot_dim) to an action, or a batch of observations to actions."""
type AgentFactory = Callable[[int], Agent]
"""Creates the agent for the episode with the given seed."""

EXPLORATION_NOISE_RANGE = (0.03, 0.35)
"""Bounds of the action noise strength, which `add_action_noise` samples once per episode."""


def create_head_agent(model: WorldModel, head: PolicyHead) -> AgentFactory:
    """Return a factory of agents that run `head`, a policy head of `model`, deterministically."""

    @torch.no_grad()
    def select_action(observation: np.ndarray) -> np.ndarray:
        encoded_action = head(torch.from_numpy(observation).to(model.device))
        return model.action_codec.decode(encoded_action).cpu().numpy()

    return lambda _seed: select_action


def create_sb3_agent(model: WorldModel, policy: Any) -> AgentFactory:
    """Return a factory of agents that run a Stable-Baselines3 `policy` from `make_vec_env` deterministically."""
    # Deferred, because Stable-Baselines3 is optional.
    from worldmodel_env.sb3 import own_actions

    action_spec = model.card.actions

    def select_action(observation: np.ndarray) -> Any:
        sb3_action, _ = policy.predict(observation, deterministic=True)
        return own_actions(action_spec, sb3_action)

    return lambda _seed: select_action


def wrap_with_encoder(model: WorldModel, create_agent: AgentFactory, name: str) -> Policy:
    """Return a policy for a real env that encodes each observation to slots, and passes those to an agent.

    Args:
        model: Provides the encoder.
        create_agent: Called once per episode.
        name: The policy name that recorded episodes store.
    """

    def create_behavior(env: gymnasium.Env[Any, Any], seed: int) -> Behavior:
        encoder = OnlineEncoder(model)
        agent = create_agent(seed)
        return Behavior(name, lambda observation: agent(encoder(observation)))

    return create_behavior


def create_exploration_policy(model: WorldModel, exploration_head: PolicyHead) -> Policy:
    """Return the policy mixture that records a round of `fit`.

    Consecutive seeds cycle through the actor and `exploration_head`, each without and with action noise. The actor's
    noise-free episodes also measure its real return.
    """
    variants = [
        ("actor", model.actor, False),
        ("noisy actor", model.actor, True),
        ("explorer", exploration_head, False),
        ("noisy explorer", exploration_head, True),
    ]

    def create_behavior(env: gymnasium.Env[Any, Any], seed: int) -> Behavior:
        name, head, is_noisy = variants[seed % len(variants)]
        policy = wrap_with_encoder(model, create_head_agent(model, head), name)
        behavior = policy(env, seed)
        if not is_noisy:
            return behavior
        return Behavior(name, policies.add_action_noise(behavior.act, env, seed, EXPLORATION_NOISE_RANGE))

    return create_behavior


def create_baselines(model: WorldModel) -> dict[str, Policy]:
    """Return the random policy, the scripted expert if the env has one, and the behavior-cloned policy, by name."""
    baselines: dict[str, Policy] = {"random": policies.create_random_behavior}
    if has_builtin_expert(model.card.source.env_id):
        baselines["scripted"] = policies.create_scripted_behavior
    baselines["cloned"] = wrap_with_encoder(model, create_head_agent(model, model.cloned_policy), "cloned")
    return baselines
