"""Small envs for the tests of data collection. None needs a simulator."""

import gymnasium
import numpy as np
from gymnasium import spaces

from collectors.experts import PolicyMixture
from collectors.simulators.base import Simulator
from support.corridor import Corridor

GRAYSCALE_SPACE = spaces.Box(0, 255, (20, 30), np.uint8)


class NoiseEnv(gymnasium.Env):
    """Observes samples of a space and never ends. The reward is proportional to the first action element."""

    def __init__(self, action_space=None, observation_space=GRAYSCALE_SPACE, reward_scale=1):
        self.action_space = spaces.Discrete(3, start=-1) if action_space is None else action_space
        self.observation_space = observation_space
        self.reward_scale = reward_scale

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        assert np.asarray(action) in self.action_space
        reward = self.reward_scale * float(np.ravel(action)[0])
        return self.observation_space.sample(), reward, False, False, {}


gymnasium.register("CollectionNoise-v0", NoiseEnv, disable_env_checker=True)


class DotEnv(gymnasium.Env):
    """A dot on a line. `noise` selects a source of randomness that the episode's seed does not control."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012
    render_mode = "rgb_array"
    observation_space = spaces.Box(0, 56, (1,))
    action_space = spaces.Box(-1, 1, (1,))

    def __init__(self, reward_scale=1, speed=4, color=200, goal=99, noise=None):
        self.reward_scale = reward_scale
        self.speed = speed
        self.color = color
        self.goal = goal
        self.noise = noise
        self.offset = np.random.default_rng().uniform(0, 9) if noise == "constructor" else 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.uniform(8, 24) + self.offset
        return np.float32([self.x]), {}

    def step(self, action):
        generator = {"dynamics": np.random.default_rng(), "global": np.random}.get(self.noise)
        drift = 0 if generator is None else generator.normal()
        self.x = float(np.clip(self.x + self.speed * action[0] + drift, 0, 56))
        return np.float32([self.x]), self.reward_scale * self.x, self.x > self.goal, False, {}

    def render(self):
        frame = np.full((64, 64, 3), 30, np.uint8)
        frame[28:36, int(self.x) : int(self.x) + 8] = self.color
        if self.noise == "rendering":
            frame += np.random.default_rng().integers(0, 2, frame.shape, np.uint8)
        return frame


class FaultyCorridor(Corridor):
    """Calls `trigger_fault`, unless it is None, on the reset with seed 5."""

    def __init__(self, trigger_fault):
        super().__init__()
        self.trigger_fault = trigger_fault

    def reset(self, *, seed=None, options=None):
        if seed == 5 and self.trigger_fault is not None:
            self.trigger_fault()
        return super().reset(seed=seed)


class PointEnv(Simulator):
    """A minimal world: a point that should move to the center of the unit square."""

    object_names = ("point",)

    def __init__(self, masks=False, size=112, render_mode=None):
        super().__init__(spaces.Box(-1, 1, (2,)), spaces.Box(0, 1, (2,)), masks, size, render_mode)

    def _reset_task(self, options):
        self.position = self.np_random.random(2)
        return {}

    def _apply_action(self, action):
        self.position = (self.position + 0.1 * action).clip(0, 1)
        return -float(np.linalg.norm(self.position - 0.5)), False, {}

    def _render_camera(self):
        column, row = (self.position * (self.frame_size - 8)).astype(int)
        masks = np.zeros((self.frame_size, self.frame_size), np.uint8)
        masks[row : row + 8, column : column + 8] = 1
        return np.stack([255 * masks] * 3, axis=-1), masks

    def _read_proprio(self):
        return self.position


class ExpertPointEnv(PointEnv):
    """A `PointEnv` with a scripted expert, which logs the decoy goals that it samples."""

    policy_mixture = PolicyMixture(noisy_probability=0.25, blind_probabilities=(0.6, 0.4, 0.0), steps_per_decoy=3)

    def __init__(self):
        super().__init__(size=16)
        self.decoy_goals = []

    def compute_expert_action(self, goal=None):
        target = 0.5 if goal is None else goal
        return (target - self.position).astype(np.float32)

    def sample_decoy_goal(self, rng):
        self.decoy_goals.append(rng.random(2))
        return self.decoy_goals[-1]

    def sample_probe(self, rng):
        action = rng.uniform(-1, 1, 2)
        return lambda: action
