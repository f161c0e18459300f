"""Speeds up the rendering and the stepping of CausalWorld's robot, without changing its motion."""

from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from collectors.simulators.causalworld.imports import pybullet
from collectors.simulators.causalworld.scene import ROBOT_BODY_ID
from collectors.simulators.meshes import simplify_stl_file

VISIBLE_MESH_NAMES = ("middle_link.stl", "lower_link.stl")
INVISIBLE_MESH_CELL_SIZE = 0.03
"""Cell size, in meters, for the meshes outside the camera's field of view."""


def write_simplified_urdf(urdf_path: Path, output_directory: Path, cell_size: float) -> Path:
    """Write a copy of the robot's URDF with simplified visual meshes and unchanged collision meshes.

    Args:
        urdf_path: CausalWorld's URDF file.
        output_directory: An existing directory for the new URDF and its meshes.
        cell_size: Resolution of the visible meshes, in meters.

    Returns:
        The path of the new URDF.
    """
    tree = ElementTree.parse(urdf_path)
    package_directory = urdf_path.parents[2]
    for mesh in tree.iter("mesh"):
        mesh.set("filename", mesh.attrib["filename"].replace("package:/", str(package_directory)))
    for mesh in tree.iterfind("link/visual/geometry/mesh"):
        original_path = Path(mesh.attrib["filename"])
        simplified_path = output_directory / original_path.name
        if not simplified_path.exists():
            is_visible = original_path.name in VISIBLE_MESH_NAMES
            simplify_stl_file(original_path, simplified_path, cell_size if is_visible else INVISIBLE_MESH_CELL_SIZE)
        mesh.set("filename", str(simplified_path))
    output_path = output_directory / urdf_path.name
    tree.write(output_path)
    return output_path


def skip_substep_measurements(robot: Any, client_id: int) -> None:
    """Patch `robot` to measure its full state once per action instead of once per physics substep.

    Between substeps, its controller reads only the joint positions and velocities.

    Args:
        robot: CausalWorld's `TriFingerRobot`.
        client_id: Its pybullet client.
    """
    original_apply_action = robot.apply_action

    def step_simulation() -> None:
        pybullet.stepSimulation(physicsClientId=client_id)
        joint_states = pybullet.getJointStates(ROBOT_BODY_ID, robot._revolute_joint_ids, physicsClientId=client_id)
        positions, velocities = np.array([joint_state[:2] for joint_state in joint_states]).T
        robot._latest_full_state = robot._latest_full_state | {"positions": positions, "velocities": velocities}

    def apply_action(action: np.ndarray) -> None:
        robot.step_simulation = step_simulation
        original_apply_action(action)
        del robot.step_simulation
        robot.update_latest_full_state()

    robot.apply_action = apply_action
