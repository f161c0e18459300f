"""robosuite's Lift task, with a scripted expert. Lengths are in meters, and angles in radians."""

import logging
import os
import sys
import warnings
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from scipy.spatial.transform import Rotation

from collectors.experts import Controller, PolicyMixture
from collectors.simulators.base import Info, Simulator
from collectors.simulators.meshes import simplify_mujoco_model
from worldmodel_env.errors import MissingDependencyError, require_dependency
from worldmodel_env.observations import FRAME_SIZE

INSTALL_COMMAND = 'pip install "mujoco>=3.3,<3.10" numba pillow termcolor && pip install --no-deps robosuite==1.5.2'
OPENGL_ERROR_TEMPLATE = (
    "MuJoCo cannot render ({}). On Debian or Ubuntu, install its system libraries with: "
    "sudo apt-get install libegl1 libgl1 libgl1-mesa-dri"
)

if sys.platform == "linux":
    os.environ.setdefault("MUJOCO_GL", "egl")  # EGL needs neither a display nor a GPU.
# robosuite logs warnings about robots and controllers that Lift does not use.
logging.getLogger("robosuite_logs").addFilter(lambda record: record.levelno >= logging.ERROR)
with require_dependency("The robosuite simulator", INSTALL_COMMAND), warnings.catch_warnings(action="ignore"):
    try:
        import mujoco
        import robosuite
        from robosuite.utils.placement_samplers import UniformRandomSampler
    except ModuleNotFoundError:
        raise
    except (ImportError, AttributeError, OSError) as error:  # PyOpenGL's errors for a missing library.
        raise MissingDependencyError(OPENGL_ERROR_TEMPLATE.format(error)) from error

TABLE_HEIGHT = 0.8
MAX_CUBE_OFFSET = 0.12
"""Bound of the cube's initial x and y coordinates."""
VIEW_WIDTH = 0.7
"""Width of the camera's field of view at the distance of the arm."""

# The controller's targets for an action of magnitude 1.
MAX_TRANSLATION = 0.05
MAX_ROTATION = 0.5

GRIPPER_OPEN = -1.0
GRIPPER_CLOSE = 1.0
DOWNWARD_ORIENTATION = Rotation.from_matrix([[0, 1, 0], [1, 0, 0], [0, 0, -1]])

# Parameters of the scripted expert.
LIFT_HEIGHT = 0.15
CLOSED_FINGER_DISTANCE = 0.035
EXPERT_GAIN = 1.5
PROBE_GAIN = 3

# Segmentation labels.
BACKGROUND_LABEL = 0
CUBE_LABEL = 1
ROBOT_LABEL = 2


class GraspGoal(NamedTuple):
    """A goal of the scripted expert."""

    grasp_offset: np.ndarray
    """The grasp position relative to the cube, shape (3,)."""

    destination: np.ndarray | None = None
    """The position to which the cube is carried, shape (3,). None lifts it vertically."""

    gripper_action: float = GRIPPER_CLOSE
    """The gripper action once the cube is grasped."""


class LiftEnv(Simulator):
    """A Panda arm lifts a cube, with robosuite's shaped reward.

    An action is the end effector's translation (3) and rotation (3) and the gripper command (1), for
    0.05 s. "proprio" is the end effector's position (3) and rotation (3) and the finger joints (2).
    `Simulator` describes the arguments.
    """

    metadata = Simulator.metadata | {"render_fps": 20}
    object_names = ("cube", "robot")
    policy_mixture = PolicyMixture(
        noisy_probability=0.25,
        noise_range=(0.05, 0.45),
        blind_probabilities=(0.27, 0.7, 0.03),
        steps_per_decoy=20,
        steps_per_probe=30,
    )

    def __init__(self, masks: bool = False, size: int = FRAME_SIZE, render_mode: str | None = None) -> None:
        action_space = spaces.Box(-1, 1, (7,), np.float32)
        proprio_space = spaces.Box(-4, 4, (8,), np.float32)
        super().__init__(action_space, proprio_space, masks, size, render_mode)

    @property
    def cube_position(self) -> np.ndarray:
        """The cube's ground-truth position, shape (3,)."""
        return self._engine.sim.data.body_xpos[self._engine.cube_body_id].copy()

    @property
    def gripper_position(self) -> np.ndarray:
        """The end effector's position, shape (3,)."""
        return self._engine.sim.data.site_xpos[self._gripper_site_id].copy()

    @property
    def gripper_rotation(self) -> np.ndarray:
        """The end effector's rotation vector relative to DOWNWARD_ORIENTATION, shape (3,)."""
        matrix = self._engine.sim.data.site_xmat[self._gripper_site_id].reshape(3, 3)
        orientation = Rotation.from_matrix(matrix, assume_valid=True)
        return (orientation * DOWNWARD_ORIENTATION.inv()).as_rotvec()

    @property
    def finger_positions(self) -> np.ndarray:
        """The positions of the two prismatic finger joints, shape (2,)."""
        joint_indices = self._engine.robots[0]._ref_gripper_joint_pos_indexes["right"]
        return self._engine.sim.data.qpos[joint_indices]

    def compute_expert_action(self, goal: GraspGoal | None = None) -> np.ndarray:
        """Hover, descend, grasp or lift, depending on the current state."""
        if goal is None:
            goal = GraspGoal(grasp_offset=np.zeros(3))
        cube_position = self.cube_position
        if self._engine._check_grasp(self._engine.robots[0].gripper, self._engine.cube):
            destination = goal.destination
            if destination is None:
                destination = np.append(cube_position[:2], TABLE_HEIGHT + LIFT_HEIGHT)
            return self._compute_servo_action(destination, goal.gripper_action)

        grasp_position = cube_position + goal.grasp_offset
        if np.ptp(self.finger_positions) < CLOSED_FINGER_DISTANCE:  # The grasp missed: retreat and reopen.
            return self._compute_servo_action(grasp_position + np.array([0, 0, 0.05]), GRIPPER_OPEN)
        displacement = grasp_position - self.gripper_position
        planar_distance = float(np.linalg.norm(displacement[:2]))
        hover_height = np.clip(2 * (planar_distance - 0.012), 0, 0.06)
        is_at_grasp_position = planar_distance < 0.015 and abs(displacement[2]) < 0.012
        gripper_action = GRIPPER_CLOSE if is_at_grasp_position else GRIPPER_OPEN
        return self._compute_servo_action(grasp_position + np.array([0, 0, hover_height]), gripper_action)

    def sample_decoy_goal(self, rng: np.random.Generator) -> GraspGoal:
        """Sample a grasp that may miss, a destination, and whether to drop the cube."""
        offset_std = rng.choice([0.005, 0.015, 0.03])
        grasp_offset = rng.normal(0, offset_std, 3)
        grasp_offset[2] = max(grasp_offset[2], -0.01)
        destination = _sample_workspace_position(rng)
        gripper_action = GRIPPER_OPEN if rng.random() < 0.2 else GRIPPER_CLOSE
        return GraspGoal(grasp_offset, destination, gripper_action)

    def sample_probe(self, rng: np.random.Generator) -> Controller:
        """Sample a grasp near the cube, often premature, after which the arm lifts regardless.

        The expert lifts only after a successful grasp. From its episodes alone, a model would learn
        that closing the gripper and rising always lifts the cube.
        """
        offset_std = rng.choice([0.006, 0.015, 0.04])
        grasp_position = self.cube_position + rng.normal(0, offset_std, 3)
        grasp_position[2] += rng.exponential(0.012)
        if rng.random() >= 0.85:
            grasp_position = _sample_workspace_position(rng)
        lift_position = (grasp_position + _sample_workspace_position(rng)) / 2 + (0, 0, 0.03)
        closing_distance = rng.uniform(0.01, 0.05)
        num_hold_steps = rng.integers(6)
        rotation = rng.normal(0, (0.15, 0.15, 0.3))
        num_closed_steps = 0

        def compute_action() -> np.ndarray:
            nonlocal num_closed_steps
            if num_closed_steps == 0 and np.linalg.norm(grasp_position - self.gripper_position) > closing_distance:
                return self._compute_servo_action(grasp_position, GRIPPER_OPEN, rotation, PROBE_GAIN)
            num_closed_steps += 1
            target_position = grasp_position if num_closed_steps <= num_hold_steps else lift_position
            return self._compute_servo_action(target_position, GRIPPER_CLOSE, rotation, PROBE_GAIN)

        return compute_action

    def _compute_servo_action(
        self,
        target_position: np.ndarray,
        gripper_action: float,
        target_rotation: np.ndarray | float = 0.0,
        position_gain: float = EXPERT_GAIN,
    ) -> np.ndarray:
        """Return the action of a proportional controller of the end effector's pose."""
        translation = position_gain * (target_position - self.gripper_position) / MAX_TRANSLATION
        rotation = (target_rotation - self.gripper_rotation) / MAX_ROTATION
        action = np.concatenate([translation, rotation, [gripper_action]])
        return action.clip(-1, 1).astype(np.float32)

    def _start_engine(self) -> None:
        self._engine = _make_robosuite_env()
        self._gripper_site_id = self._engine.robots[0].eef_site_id["right"]

        render_model = simplify_mujoco_model(self._engine.sim.model._model, VIEW_WIDTH / self.frame_size)
        self._renderer = _create_renderer(render_model, self.frame_size)
        self._scene_options = mujoco.MjvOption()
        self._scene_options.geomgroup[0] = False  # Collision geometry.
        self._scene_options.sitegroup[:] = False  # Markers.

        labels = [_get_body_label(render_model.body(body_id).name) for body_id in render_model.geom_bodyid]
        # A pixel without geometry has the id -1, which indexes the last element.
        self._label_by_geom_id = np.array([*labels, BACKGROUND_LABEL], np.uint8)

    def _stop_engine(self) -> None:
        self._renderer.close()
        self._engine.close()
        del self._engine

    def _reset_task(self, options: Info) -> Info:
        # robosuite's components hold references to its generator, so it is reseeded in place.
        self._engine.rng.bit_generator.state = np.random.PCG64(self.np_random.integers(2**63)).state
        self._engine.reset()
        gripper = self._engine.robots[0].gripper["right"]
        gripper.current_action = np.zeros(gripper.dof)
        return {}

    def _apply_action(self, action: np.ndarray) -> tuple[float, bool, Info]:
        _, reward, _, _ = self._engine.step(action)
        return float(reward), False, {}

    def _render_camera(self) -> tuple[np.ndarray, np.ndarray | None]:
        self._renderer.update_scene(self._engine.sim.data._data, "agentview", self._scene_options)
        frame = self._renderer.render()
        if not self.has_masks:
            return frame, None
        self._renderer.enable_segmentation_rendering()
        geom_ids = self._renderer.render()[..., 0]
        self._renderer.disable_segmentation_rendering()
        return frame, self._label_by_geom_id[geom_ids]

    def _read_proprio(self) -> np.ndarray:
        return np.concatenate([self.gripper_position, self.gripper_rotation, self.finger_positions])

    def _get_state_info(self) -> Info:
        return {"is_success": bool(self._engine._check_success())}


def _make_robosuite_env() -> Any:
    placement_sampler = UniformRandomSampler(
        "cube",
        x_range=(-MAX_CUBE_OFFSET, MAX_CUBE_OFFSET),
        y_range=(-MAX_CUBE_OFFSET, MAX_CUBE_OFFSET),
        ensure_object_boundary_in_range=False,
        reference_pos=(0, 0, TABLE_HEIGHT),
        z_offset=0.01,
    )
    with warnings.catch_warnings(action="ignore"):
        env = robosuite.make(
            "Lift",
            robots="Panda",
            reward_shaping=True,
            placement_initializer=placement_sampler,
            use_camera_obs=False,
            use_object_obs=False,
            has_offscreen_renderer=False,
            hard_reset=False,
            ignore_done=True,
            seed=0,  # Determines the cube's size.
        )
    placement_sampler.rng = env.rng
    for name in env.observation_names:
        env.modify_observable(name, "enabled", False)
    return env


def _create_renderer(model: Any, frame_size: int) -> Any:
    model.vis.quality.offsamples = 0  # Disables multisampling.
    try:
        renderer = mujoco.Renderer(model, frame_size, frame_size)
    except (ImportError, AttributeError, RuntimeError, mujoco.FatalError) as error:
        raise MissingDependencyError(OPENGL_ERROR_TEMPLATE.format(error)) from error
    renderer.scene.flags[mujoco.mjtRndFlag.mjRND_REFLECTION] = False
    return renderer


def _get_body_label(body_name: str) -> int:
    if body_name.startswith("cube"):
        return CUBE_LABEL
    if body_name.startswith(("robot", "gripper")):
        return ROBOT_LABEL
    return BACKGROUND_LABEL


def _sample_workspace_position(rng: np.random.Generator) -> np.ndarray:
    return rng.uniform((-0.18, -0.18, TABLE_HEIGHT + 0.02), (0.18, 0.18, TABLE_HEIGHT + 0.28))
