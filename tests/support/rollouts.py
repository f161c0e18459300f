"""Ids and actions for tests that step the Push envs."""

import numpy as np

IMAGINED_PUSH = "Imagined-CausalWorldPush-v0"
REAL_PUSH = "Real-CausalWorldPush-v0"
PIXELS_PUSH = "Pixels-CausalWorldPush-v0"
ACTION = np.full(9, 0.3, np.float32)


def sample_actions(*batch_shape):
    return np.random.default_rng(0).uniform(-1, 1, (*batch_shape, 9)).astype(np.float32)


def run_three_steps(env):
    """Return the third observation and reward of a seeded episode, as one vector."""
    env.reset(seed=0)
    observation, reward, *_ = [env.step(ACTION) for _ in range(3)][-1]
    return np.append(observation, reward)


def count_steps(env, max_steps=100):
    """Return the step at which a Gymnasium Env truncates, or None."""
    env.reset(seed=0)
    return next((step for step in range(1, max_steps + 1) if env.step(ACTION)[3]), None)
