"""A pixel env without a simulator that exercises every optional part of a model."""

import gymnasium
import numpy as np

FRAME_SIZE = 112
OBJECT_SIZE = 16
MAX_POSITION = FRAME_SIZE - OBJECT_SIZE
CONTACT_DISTANCE = 20
SPEED = 6


class PuckEnv(gymnasium.Env):
    """A hand pushes a puck. It has continuous actions, proprioception and a success flag."""

    action_space = gymnasium.spaces.Box(-1, 1, (2,))
    observation_space = gymnasium.spaces.Dict(
        pixels=gymnasium.spaces.Box(0, 255, (FRAME_SIZE, FRAME_SIZE, 3), np.uint8),
        proprio=gymnasium.spaces.Box(0, MAX_POSITION, (2,)),
    )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.hand_position, self.puck_position = self.np_random.uniform(20, 76, (2, 2)).astype(np.float32)
        return self._build_observation(), {}

    def step(self, action):
        is_in_contact = bool(abs(self.hand_position - self.puck_position).max() < CONTACT_DISTANCE)
        if is_in_contact:
            self.puck_position = (self.puck_position + SPEED * action).clip(0, MAX_POSITION)
        self.hand_position = (self.hand_position + SPEED * action).clip(0, MAX_POSITION)
        reward = -float(abs(self.hand_position - self.puck_position).sum())
        return self._build_observation(), reward, False, False, {"is_success": is_in_contact}

    def _build_observation(self):
        frame = np.full((FRAME_SIZE, FRAME_SIZE, 3), 60, np.uint8)
        for position, color in ((self.hand_position, (255, 0, 0)), (self.puck_position, (0, 255, 0))):
            x, y = position.astype(int)
            frame[y : y + OBJECT_SIZE, x : x + OBJECT_SIZE] = color
        return {"pixels": frame, "proprio": self.hand_position}
