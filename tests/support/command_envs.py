"""User envs for the tests of `fit`."""

import gymnasium
import numpy as np

from support.corridor import Corridor


class EndlessCorridor(Corridor):
    """Never moves and never ends, so that every episode reaches the time limit."""

    def step(self, action):
        return self.cell, float(action), False, False, {}


class UnobservableRewardCorridor(Corridor):
    """The reward depends only on the seed and the step index, so every policy has the same return."""

    def reset(self, *, seed=None, options=None):
        self.reward_rng = np.random.default_rng(seed)
        return super().reset(seed=seed)

    def step(self, action):
        return self.cell, self.reward_rng.normal(), False, False, {}


gymnasium.register("EndlessCorridor-v0", EndlessCorridor)
gymnasium.register("UnobservableRewardCorridor-v0", UnobservableRewardCorridor)
