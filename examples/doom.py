"""Run the model's actor in Defend the Line: first in the imagined env, then in the real game."""

import gymnasium

import collectors  # noqa: F401 (registers the Real-* ids)
from planners import MPC, Unchanged

for env_id in ("Imagined-VizdoomDefendLine-v0", "Real-VizdoomDefendLine-v0"):
    # Unchanged() returns the actor's plan without optimizing it. Omit it to plan with the cross-entropy method.
    agent = MPC("vizdoom-defend-line", Unchanged())
    episode_return = 0.0

    with gymnasium.make(env_id) as env:
        observation, info = env.reset(seed=1_000_000)
        done = False
        while not done:
            action = agent.act(observation)
            observation, reward, terminated, truncated, info = env.step(action)
            episode_return += reward
            done = terminated or truncated

    print(f"The game is over in {env_id}, with a return of {episode_return:.0f}.")
