"""Lift the cube in the simulator with model predictive control (MPC), and compare predicted and real success."""

import gymnasium

import collectors  # noqa: F401 (registers the Real-* ids)
from planners import MPC

agent = MPC("robosuite-lift")

with gymnasium.make("Real-RobosuiteLift-v0") as env:
    observation, info = env.reset(seed=1_000_000)
    for step in range(1, 61):
        action = agent.act(observation)
        observation, reward, terminated, truncated, info = env.step(action)

        if step % 5 == 0:
            # The predicted rollout of the last plan. `success` has shape (batch, horizon).
            rollout = agent.imagined()
            probability = float(rollout.success[0, 0])
            print(f"Step {step}: predicted success probability {probability:.0%}. Success: {info['is_success']}")
