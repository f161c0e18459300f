"""The TriFinger robot and camera that Push and Reach share. Lengths are in meters."""

import shutil
import tempfile
import warnings
import weakref
from abc import abstractmethod
from pathlib import Path
from typing import Any, ClassVar
from unittest import mock

import numpy as np
from gymnasium import spaces

from collectors.simulators.base import Info, Simulator
from collectors.simulators.causalworld.camera import Camera
from collectors.simulators.causalworld.imports import CausalWorld, generate_task, pybullet
from collectors.simulators.causalworld.robot import skip_substep_measurements, write_simplified_urdf
from collectors.simulators.causalworld.scene import FIRST_OBJECT_BODY_ID, NUM_FINGERS
from worldmodel_env.observations import FRAME_SIZE

MAX_DISPLACEMENT = 0.04
"""Displacement of a fingertip's target for an action of magnitude 1."""
PLACEMENT_RADIUS = 0.11
"""Radius of the disc in which objects and goals are placed."""
VIEW_WIDTH = 0.43
"""Width of the camera's field of view at the floor."""
FLOOR_HEIGHT = 0.011

# Bounds of a fingertip's target.
MAX_FINGERTIP_RADIUS = 0.18
MIN_FINGERTIP_HEIGHT = 0.015

FINGER_NAMES = ("red finger", "green finger", "blue finger")


def compute_unit_vectors(angles: np.ndarray) -> np.ndarray:
    """Convert angles in radians, shape (...), to planar unit vectors, shape (..., 2)."""
    return np.stack([np.cos(angles), np.sin(angles)], axis=-1)


def convert_to_action(displacements: np.ndarray) -> np.ndarray:
    """Clip and flatten fingertip displacements, in units of MAX_DISPLACEMENT, to shape (9,)."""
    return displacements.clip(-1, 1).ravel().astype(np.float32)


def sample_planar_position(rng: np.random.Generator) -> np.ndarray:
    """Sample (x, y) uniformly from the disc of PLACEMENT_RADIUS."""
    radius = PLACEMENT_RADIUS * np.sqrt(rng.random())
    angle = rng.uniform(-np.pi, np.pi)
    return radius * compute_unit_vectors(np.array(angle))


class Arena(Simulator):
    """A CausalWorld task with fingertip position control and an overhead camera.

    An action is the displacement of each fingertip, in units of 4 cm, for 0.1 s. "proprio" is the
    positions of the fingertips. The reward is minus `compute_goal_distance()`.

    Args:
        masks: Whether `info["masks"]` holds segmentation labels.
        size: Height and width of the "pixels" observation.
        render_mode: "rgb_array" or None.
        fine_meshes: Whether to render the robot's original meshes, which is slower. The physics is
            the same either way.
    """

    metadata = Simulator.metadata | {"render_fps": 10}

    task_name: ClassVar[str]
    """The id of CausalWorld's task generator."""

    max_fingertip_height: ClassVar[float]
    """Upper bound of a fingertip's target."""

    tolerance: ClassVar[float]
    """Goal distance below which the task is solved."""

    def __init__(
        self, masks: bool = False, size: int = FRAME_SIZE, render_mode: str | None = None, fine_meshes: bool = False
    ) -> None:
        action_space = spaces.Box(-1, 1, (9,), np.float32)
        proprio_space = spaces.Box(-0.5, 0.5, (9,), np.float32)
        super().__init__(action_space, proprio_space, masks, size, render_mode)
        self.has_fine_meshes = fine_meshes

    @property
    def fingertip_positions(self) -> np.ndarray:
        """The positions of the fingertips, shape (NUM_FINGERS, 3)."""
        robot_state = self._engine.get_robot().get_latest_full_state()
        return robot_state["end_effector_positions"].reshape(NUM_FINGERS, 3).copy()

    def get_object_position(self, object_index: int) -> np.ndarray:
        """Return the ground-truth position, shape (3,), of a block or a goal in `object_names`."""
        body_id = FIRST_OBJECT_BODY_ID + object_index
        position, _ = pybullet.getBasePositionAndOrientation(body_id, physicsClientId=self._client_id)
        return np.array(position)

    @abstractmethod
    def compute_goal_distance(self) -> float:
        """Return the distance from the current state to the task's goal."""

    def _start_engine(self) -> None:
        # CausalWorld.seed would reseed NumPy's global generator, which these tasks do not use.
        with mock.patch.object(CausalWorld, "seed"), warnings.catch_warnings(action="ignore"):
            self._engine = CausalWorld(
                generate_task(self.task_name),
                skip_frame=25,
                action_mode="end_effector_positions",
                normalize_actions=False,
                normalize_observations=False,
            )
            if not self.has_fine_meshes:
                self._simplify_robot_meshes()
            # Only later resets rebuild the scene, so the first would give another episode for a seed.
            self._engine.reset()
        self._client_id = self._engine._pybullet_client_full_id
        skip_substep_measurements(self._engine.get_robot(), self._client_id)
        self.camera = Camera(self._client_id, self.frame_size, len(self.object_names) - NUM_FINGERS)

    def _simplify_robot_meshes(self) -> None:
        directory = Path(tempfile.mkdtemp(prefix="worldmodel-"))
        self._remove_mesh_directory = weakref.finalize(self, shutil.rmtree, directory, ignore_errors=True)
        pixel_size = VIEW_WIDTH / self.frame_size
        urdf_path = write_simplified_urdf(Path(self._engine._finger_urdf_path), directory, pixel_size)
        self._engine._finger_urdf_path = str(urdf_path)

    def _stop_engine(self) -> None:
        if not self.has_fine_meshes:
            self._remove_mesh_directory()
        self._engine.close()
        del self._engine

    def _reset_scene(self, *stage_interventions: dict[str, Any]) -> None:
        """Rebuild the scene, and apply CausalWorld stage interventions in order."""
        with warnings.catch_warnings(action="ignore"):
            self._engine.reset()
        for intervention in stage_interventions:
            self._engine.get_stage().apply_interventions(intervention)
        self._engine.get_task()._set_task_state()
        self.camera.hide_static_bodies()

    def _apply_action(self, action: np.ndarray) -> tuple[float, bool, Info]:
        targets = self.fingertip_positions + MAX_DISPLACEMENT * action.reshape(NUM_FINGERS, 3)
        radii = np.linalg.norm(targets[:, :2], axis=1, keepdims=True)
        targets[:, :2] /= np.maximum(1, radii / MAX_FINGERTIP_RADIUS)
        # CausalWorld adds the floor's height to a target twice.
        targets[:, 2] = targets[:, 2].clip(MIN_FINGERTIP_HEIGHT, self.max_fingertip_height) - FLOOR_HEIGHT
        *_, engine_info = self._engine.step(targets.ravel())
        info = {"fractional_success": float(engine_info["fractional_success"])}
        return -self.compute_goal_distance(), False, info

    def _render_camera(self) -> tuple[np.ndarray, np.ndarray]:
        return self.camera.capture_frame()

    def _read_proprio(self) -> np.ndarray:
        return self.fingertip_positions.ravel()

    def _get_state_info(self) -> Info:
        distance = self.compute_goal_distance()
        return {"distance": distance, "is_success": distance < self.tolerance}
