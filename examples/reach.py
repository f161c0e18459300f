"""Move three fingertips to their goals in the simulator with model predictive control (MPC)."""

import gymnasium

import collectors  # noqa: F401 (registers the Real-* ids)
from planners import MPC

agent = MPC("causalworld-reach")

with gymnasium.make("Real-CausalWorldReach-v0") as env:
    observation, info = env.reset(seed=1_000_000)
    done = False
    while not done:
        action = agent.act(observation)
        observation, reward, terminated, truncated, info = env.step(action)
        done = terminated or truncated

distance_mm = 1000 * info["distance"]
print(f"The fingertips end {distance_mm:.0f} mm from their goals. Success: {info['is_success']}")
