"""Step one imagined env, then a batch of 1,024. This needs no simulator."""

import gymnasium

import worldmodel_env  # noqa: F401 (registers the Imagined-* ids)

env = gymnasium.make("Imagined-CausalWorldPush-v0", render_mode="rgb_array")
observation, info = env.reset(seed=0)
action = env.action_space.sample()
observation, reward, terminated, truncated, info = env.step(action)
image = env.render()
uncertainty = info["doubt"]  # Epistemic uncertainty. It is below 1 on 90% of the training transitions.
print(f"slots {observation.shape}, image {image.shape}, reward {reward:.3f}, uncertainty {uncertainty:.2f}")
env.close()

# One forward pass steps all envs.
envs = gymnasium.make_vec("Imagined-CausalWorldPush-v0", num_envs=1024)
observations, infos = envs.reset(seed=0)
actions = envs.action_space.sample()
observations, rewards, terminations, truncations, infos = envs.step(actions)
print(f"slots {observations.shape}, mean reward {rewards.mean():.3f}")
envs.close()
