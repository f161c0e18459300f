"""Push the block to its goal in the simulator with model predictive control (MPC)."""

import gymnasium

import collectors  # noqa: F401 (registers the Real-* ids)
import worldmodel_env
from planners import MPC

model = worldmodel_env.load("causalworld-push")
agent = MPC(model)

with gymnasium.make("Real-CausalWorldPush-v0") as env:
    observation, info = env.reset(seed=1_000_000)
    agent.reset()  # Call this at the start of every episode.
    done = False
    while not done:
        action = agent.act(observation)
        observation, reward, terminated, truncated, info = env.step(action)
        done = terminated or truncated

distance_mm = 1000 * info["distance"]
print(f"The block ends {distance_mm:.0f} mm from the goal. Success: {info['is_success']}")
