"""CausalWorld's Push task, with a scripted expert. Lengths are in meters."""

import numpy as np

from collectors.experts import Controller, PolicyMixture
from collectors.simulators.base import Info
from collectors.simulators.causalworld.arena import (
    FINGER_NAMES,
    MAX_DISPLACEMENT,
    Arena,
    compute_unit_vectors,
    convert_to_action,
    sample_planar_position,
)
from collectors.simulators.causalworld.interventions import (
    Interventions,
    create_stage_intervention,
    resolve_interventions,
)
from collectors.simulators.causalworld.scene import NUM_FINGERS
from worldmodel_env.observations import FRAME_SIZE

DEFAULT_BLOCK_SIZE = 0.065
FINGER_ANGLES = np.radians([110, -10, -130])
"""The direction from the arena's center to each finger."""

# Parameters of the scripted expert. The radii are fingertip distances from the block's center.
ENCLOSED_RADIUS = 0.075
APPROACH_RADIUS = 0.058
GRASP_RADIUS = 0.043
PUSH_HEIGHT = 0.03
PUSH_GAIN = 1.2
MAX_PUSH_DISTANCE = 0.025

SWEEP_PROBABILITY = 0.35


class PushEnv(Arena):
    """Three fingers push a block to a goal marker. The goal distance is planar.

    Args:
        masks: Whether `info["masks"]` holds segmentation labels.
        size: Height and width of the "pixels" observation.
        interventions: Applied at each reset that has no `options["interventions"]`.
        render_mode: "rgb_array" or None.
        fine_meshes: Whether to render the robot's original meshes, which is slower.
    """

    task_name = "pushing"
    max_fingertip_height = 0.12
    tolerance = 0.025
    object_names = ("block", "goal", *FINGER_NAMES)
    reset_options = ("interventions",)
    policy_mixture = PolicyMixture()

    def __init__(
        self,
        masks: bool = False,
        size: int = FRAME_SIZE,
        interventions: Interventions = (),
        render_mode: str | None = None,
        fine_meshes: bool = False,
    ) -> None:
        super().__init__(masks, size, render_mode, fine_meshes)
        resolve_interventions(interventions, np.random.default_rng(0))  # Validates before any reset.
        self.interventions = interventions

    def places(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the (x, y) positions of the block and of the goal marker, as `Placeable` requires."""
        return self.get_object_position(0)[:2], self.get_object_position(1)[:2]

    def compute_goal_distance(self) -> float:
        """Return the planar distance from the block to the goal marker."""
        block_position, goal_position = self.places()
        return float(np.linalg.norm(block_position - goal_position))

    def compute_expert_action(self, goal: np.ndarray | None = None) -> np.ndarray:
        """Enclose the block with the fingertips, and move it to the (x, y) `goal` or to the marker."""
        block_position, marker_position = self.places()
        fingertip_positions = self.fingertip_positions
        finger_directions = compute_unit_vectors(FINGER_ANGLES)
        fingertip_distances = np.linalg.norm(fingertip_positions[:, :2] - block_position, axis=1)
        if (fingertip_distances < ENCLOSED_RADIUS).all():
            goal_position = marker_position if goal is None else goal
            displacement = goal_position - block_position
            overshoot_ratio = max(1.0, float(np.linalg.norm(displacement)) / MAX_PUSH_DISTANCE)
            push_offset = PUSH_GAIN * displacement / overshoot_ratio
            planar_targets = block_position + GRASP_RADIUS * finger_directions + push_offset
        else:
            planar_targets = block_position + APPROACH_RADIUS * finger_directions
        targets = np.column_stack([planar_targets, np.full(NUM_FINGERS, PUSH_HEIGHT)])
        return convert_to_action((targets - fingertip_positions) / MAX_DISPLACEMENT)

    def sample_decoy_goal(self, rng: np.random.Generator) -> np.ndarray:
        """Sample an (x, y) goal for the block."""
        return sample_planar_position(rng)

    def sample_probe(self, rng: np.random.Generator) -> Controller:
        """Sample a controller that either sweeps the fingers or moves them toward the block."""
        if rng.random() < SWEEP_PROBABILITY:
            return self._sample_sweep(rng)
        return self._sample_approach(rng)

    def _sample_sweep(self, rng: np.random.Generator) -> Controller:
        """Move all fingertips in a similar direction, regardless of the block.

        The expert does so only while it holds the block. From its episodes alone, a model would learn
        that this motion moves the block without contact.
        """
        speed = rng.uniform(0.2, 1)
        direction = compute_unit_vectors(np.array(rng.uniform(-np.pi, np.pi)))
        planar_displacements = speed * direction + rng.normal(0, 0.15, (NUM_FINGERS, 2))
        target_heights = rng.uniform(0.02, 0.07, NUM_FINGERS)

        def compute_action() -> np.ndarray:
            vertical_displacements = (target_heights - self.fingertip_positions[:, 2]) / MAX_DISPLACEMENT
            return convert_to_action(np.column_stack([planar_displacements, vertical_displacements]))

        return compute_action

    def _sample_approach(self, rng: np.random.Generator) -> Controller:
        """Move each fingertip at a random speed to a point inside or near the block."""
        is_near = rng.random(NUM_FINGERS) < 0.5
        near_radii = rng.uniform(0, 0.05, NUM_FINGERS)
        far_radii = rng.uniform(0.05, 0.13, NUM_FINGERS)
        radii = np.where(is_near, near_radii, far_radii)
        directions = compute_unit_vectors(FINGER_ANGLES + rng.normal(0, 0.7, NUM_FINGERS))
        block_position, _ = self.places()
        planar_targets = block_position + radii[:, None] * directions
        targets = np.column_stack([planar_targets, rng.uniform(0.02, 0.055, NUM_FINGERS)])
        speeds = rng.uniform(0.15, 1.2, (NUM_FINGERS, 1))

        def compute_action() -> np.ndarray:
            displacements = (targets - self.fingertip_positions) / MAX_DISPLACEMENT
            distances = np.linalg.norm(displacements, axis=1, keepdims=True)
            max_speeds = speeds + np.maximum(distances - 2, 0)  # A distant fingertip moves faster.
            return convert_to_action(displacements / np.maximum(1, distances / max_speeds))

        return compute_action

    def _reset_task(self, options: Info) -> Info:
        block_position = sample_planar_position(self.np_random)
        goal_position = sample_planar_position(self.np_random)
        yaw = self.np_random.uniform(-np.pi, np.pi)
        values = resolve_interventions(options.get("interventions", self.interventions), self.np_random)
        block_size = values.get("size", DEFAULT_BLOCK_SIZE)
        placement = {
            "tool_block": {
                "cartesian_position": np.append(block_position, block_size / 2),
                "euler_orientation": np.array([0, 0, yaw]),
            },
            "goal_block": {"cartesian_position": np.append(goal_position, DEFAULT_BLOCK_SIZE / 2)},
        }
        stage_interventions = [create_stage_intervention(name, value) for name, value in values.items()]
        self._reset_scene(*stage_interventions, placement)
        return {"interventions": values} if values else {}
