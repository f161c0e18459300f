"""Record four episodes in the Push simulator, and read one of them."""

import worldmodel
import worldmodel_env

worldmodel.collect("causalworld-push", out="data/example", episodes=4)

episodes = worldmodel_env.Episodes("data/example")
episode = episodes[0]
print(f"Policy {episode.policy}: frames {episode.frames.shape}, actions {episode.actions.shape}")
