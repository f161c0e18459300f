"""Train PPO in the imagined env, and evaluate it in the simulator."""

import argparse

from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy

import collectors  # noqa: F401 (registers the Real-* ids)
from worldmodel_env.sb3 import make_vec_env

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("num_steps", type=int, nargs="?", default=2_000_000, help="number of imagined training steps")
arguments = parser.parse_args()

# Short episodes limit the compounding of model errors, and starts="any" begins them at any recorded state.
train_env = make_vec_env("Imagined-CausalWorldPush-v0", n_envs=256, seed=0, horizon=16, starts="any")
agent = PPO(
    "MlpPolicy",
    train_env,
    n_steps=32,
    batch_size=1024,
    n_epochs=5,
    gamma=0.9,
    learning_rate=1e-3,
    seed=0,
)
agent.learn(arguments.num_steps)
train_env.close()

eval_env = make_vec_env("Real-CausalWorldPush-v0", seed=1_000_000)
mean_return, _ = evaluate_policy(agent, eval_env, n_eval_episodes=10)
eval_env.close()
print(f"Mean real return over 10 episodes: {mean_return:.2f}")
