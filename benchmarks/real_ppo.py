"""The model-free baseline: PPO in the real env, on a model's slots and with the model's budget of real steps."""

import json
from dataclasses import replace

import tyro

from collectors.env_factory import EnvFactory
from collectors.recording import run_episodes
from collectors.results import summarize_results
from worldmodel.pipelines.agents import create_sb3_agent, wrap_with_encoder
from worldmodel.pipelines.algorithms import ALGORITHMS, create_agent
from worldmodel_env import load
from worldmodel_env.sb3 import make_vec_env
from worldmodel_env.worlds import EVALUATION_SEED

# Real steps are scarce, so this uses more epochs and smaller batches than training in imagination does.
PPO_SETTINGS = {"n_steps": 1024, "batch_size": 128, "n_epochs": 10, "gae_lambda": 0.9, "learning_rate": 5e-4}


def main(model: str = "causalworld-push", points: int = 2, episodes: int = 200, workers: int | None = None) -> None:
    """Train PPO in the real env, and print one line of JSON per evaluation.

    Args:
        model: The model that provides the encoder and the budget of real steps.
        points: Number of evaluations, evenly spaced over the budget.
        episodes: Number of episodes per evaluation.
        workers: Number of evaluation processes.
    """
    world_model = load(model)
    envs = make_vec_env("Real-v0", seed=0, model=world_model)
    ppo_settings = replace(ALGORITHMS["ppo"], settings=PPO_SETTINGS)
    agent = create_agent(ppo_settings, envs, world_model, use_slot_extractor=False, seed=0)
    env_factory = EnvFactory.from_model(world_model)
    seeds = range(EVALUATION_SEED, EVALUATION_SEED + episodes)

    for evaluation_number in range(1, points + 1):
        target_steps = world_model.card.num_real_steps * evaluation_number // points
        agent.learn(target_steps - agent.num_timesteps, reset_num_timesteps=False)
        policy = wrap_with_encoder(world_model, create_sb3_agent(world_model, agent.policy), "ppo")
        results = run_episodes(env_factory, policy, seeds, workers)
        print(json.dumps({"real_steps": agent.num_timesteps} | summarize_results(results)), flush=True)


if __name__ == "__main__":
    tyro.cli(main)
