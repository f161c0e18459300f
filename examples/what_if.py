"""Apply the same actions to an imagined scene and two counterfactuals: the block moved, and the block removed."""

import gymnasium
import imageio.v3 as imageio
import numpy as np

from planners import MPC

FRAME_SIZE = 112
NUM_STEPS = 16

env = gymnasium.make("Imagined-CausalWorldPush-v0", render_mode="rgb_array", stochastic=False).unwrapped
agent = MPC(env.model)
block_index = env.model.movable[0]
observation, info = env.reset(seed=0)

# `places` holds each object's (x, y) position in pixels.
original_position = env.places[block_index]
moved_env = env.branch()
moved_env.move(block_index, FRAME_SIZE - original_position)
moved_position = moved_env.places[block_index]

removed_env = env.branch()
removed_env.remove(block_index)

frames = []
for _ in range(NUM_STEPS):
    action = agent.act(observation)
    observation, reward, terminated, truncated, info = env.step(action)
    moved_env.step(action)
    removed_env.step(action)
    frames.append(np.hstack([env.render(), moved_env.render(), removed_env.render()]))

original_distance = np.linalg.norm(env.places[block_index] - original_position)
moved_distance = np.linalg.norm(moved_env.places[block_index] - moved_position)
print(f"The block, at its original position, moves {original_distance:.0f} pixels.")
print(f"The block, set down elsewhere, moves {moved_distance:.0f} pixels.")
imageio.imwrite("what_if.gif", frames, duration=150, loop=0)
