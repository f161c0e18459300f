"""CausalWorld's Reach task, with a scripted expert. Lengths are in meters."""

import numpy as np

from collectors.experts import Controller, PolicyMixture
from collectors.simulators.base import Info
from collectors.simulators.causalworld.arena import (
    FINGER_NAMES,
    FLOOR_HEIGHT,
    MAX_DISPLACEMENT,
    Arena,
    convert_to_action,
    sample_planar_position,
)
from collectors.simulators.causalworld.scene import NUM_FINGERS

GOAL_HEIGHT_RANGE = (0.015, 0.15)
"""Heights above the floor. With the placement disc, they form CausalWorld's goal space A."""

GOAL_COLORS = {"goal_60": (1, 1, 0), "goal_120": (0, 1, 1), "goal_300": (1, 0, 1)}
"""The RGB color of each goal, by CausalWorld's name for it."""


class ReachEnv(Arena):
    """Each of three fingertips moves to a separate goal. `Arena` describes the arguments."""

    task_name = "reaching"
    max_fingertip_height = 0.18
    tolerance = 0.02
    object_names = ("yellow goal", "cyan goal", "magenta goal", *FINGER_NAMES)
    policy_mixture = PolicyMixture(
        noisy_probability=0.5,
        noise_range=(0.05, 0.5),
        blind_probabilities=(0.6, 0.35, 0.05),
        steps_per_decoy=8,
    )

    @property
    def goal_positions(self) -> np.ndarray:
        """The ground-truth positions of the goals, shape (NUM_FINGERS, 3)."""
        return np.stack([self.get_object_position(index) for index in range(NUM_FINGERS)])

    def compute_goal_distance(self) -> float:
        """Return the mean 3D distance from the fingertips to their goals."""
        return float(np.linalg.norm(self.goal_positions - self.fingertip_positions, axis=1).mean())

    def compute_expert_action(self, goal: np.ndarray | None = None) -> np.ndarray:
        """Move the fingertips in straight lines to `goal`, shape (NUM_FINGERS, 3), or to the task's goals."""
        targets = self.goal_positions if goal is None else goal
        displacements = (targets - self.fingertip_positions) / MAX_DISPLACEMENT
        max_components = np.abs(displacements).max(axis=1, keepdims=True)
        return convert_to_action(displacements / np.maximum(1, max_components))

    def sample_decoy_goal(self, rng: np.random.Generator) -> np.ndarray:
        """Sample a goal position for each fingertip, shape (NUM_FINGERS, 3)."""
        return _sample_goal_positions(rng)

    def sample_probe(self, rng: np.random.Generator) -> Controller:
        """Sample a controller that moves each fingertip at a random speed to a random goal."""
        targets = _sample_goal_positions(rng)
        speeds = rng.uniform(0.15, 1, NUM_FINGERS).repeat(3)
        return lambda: convert_to_action(speeds * self.compute_expert_action(targets))

    def _reset_task(self, options: Info) -> Info:
        # The stage measures heights from the floor.
        positions = _sample_goal_positions(self.np_random) - (0, 0, FLOOR_HEIGHT)
        placement = {
            name: {"cartesian_position": position, "color": np.array(color)}
            for (name, color), position in zip(GOAL_COLORS.items(), positions, strict=True)
        }
        self._reset_scene(placement)
        return {}


def _sample_goal_positions(rng: np.random.Generator) -> np.ndarray:
    positions = np.empty((NUM_FINGERS, 3))
    for finger_index in range(NUM_FINGERS):
        positions[finger_index, :2] = sample_planar_position(rng)
        positions[finger_index, 2] = FLOOR_HEIGHT + rng.uniform(*GOAL_HEIGHT_RANGE)
    return positions
