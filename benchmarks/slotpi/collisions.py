"""Simulates clips of four objects that slide and collide inside low walls, with masks and contact labels."""

from typing import NamedTuple

import numpy as np

from benchmarks.slotpi.clips import CLIP_LENGTH, NUM_OBJECTS, OBJECT_COLORS, OBJECT_PAIRS
from worldmodel_env.episodes import Episode, Source
from worldmodel_env.errors import require_dependency
from worldmodel_env.observations import FRAME_SIZE

with require_dependency("The collision dataset", "pip install pybullet"):
    import pybullet
    from pybullet_utils.bullet_client import BulletClient

# Lengths are in meters, and speeds in meters per second.
OBJECT_RADIUS = 0.16
ARENA_HALF_SIDE = 1.0
MAX_INITIAL_SPEED = 1.1
MIN_INITIAL_DISTANCE = 2.6 * OBJECT_RADIUS
MAX_CONTACT_DISTANCE = 1e-3
FPS = 10
NUM_SUBSTEPS = 24
WALL_COLOR = (0.3, 0.3, 0.3)

type Vector = tuple[float, ...]


class Clip(NamedTuple):
    """One simulated clip."""

    episode: Episode
    contacts: np.ndarray
    """Whether each of OBJECT_PAIRS was in contact during each step, shape (steps, pairs)."""


class CollisionSimulator:
    """A planar scene without gravity or friction, in which nothing falls or rolls."""

    def __init__(self) -> None:
        self._client = BulletClient(pybullet.DIRECT)
        self._client.setPhysicsEngineParameter(fixedTimeStep=1 / FPS / NUM_SUBSTEPS, restitutionVelocityThreshold=0.01)
        for x, y in ((1, 0), (-1, 0), (0, 1), (0, -1)):
            position = (ARENA_HALF_SIDE + 0.1) * np.array([x, y, 0])
            half_extents = (0.1, 1.2, 0.05) if x else (1.2, 0.1, 0.05)
            self._create_body(self._create_box_shapes(half_extents, WALL_COLOR), mass=0, position=position)
        # Body ids are consecutive, and those of the walls are lower.
        self._object_ids = [self._create_object(name.split()[-1], color) for name, color in OBJECT_COLORS.items()]
        self._view_matrix = self._client.computeViewMatrixFromYawPitchRoll(
            cameraTargetPosition=(0, -0.05, 0), distance=5, yaw=0, pitch=-65, roll=0, upAxisIndex=2
        )
        self._projection_matrix = self._client.computeProjectionMatrixFOV(fov=27, aspect=1, nearVal=1, farVal=10)

    def simulate_clip(self, seed: int) -> Clip:
        """Return a clip of CLIP_LENGTH frames, which depends only on `seed`."""
        self._reset_objects(np.random.default_rng(seed))
        frames = np.zeros((CLIP_LENGTH, FRAME_SIZE, FRAME_SIZE, 3), np.uint8)
        masks = np.zeros((CLIP_LENGTH, FRAME_SIZE, FRAME_SIZE), np.uint8)
        contacts = np.zeros((CLIP_LENGTH - 1, len(OBJECT_PAIRS)), bool)
        frames[0], masks[0] = self._render_camera()
        for step in range(CLIP_LENGTH - 1):
            for _ in range(NUM_SUBSTEPS):
                self._client.stepSimulation()
                contacts[step] |= self._detect_contacts()
            frames[step + 1], masks[step + 1] = self._render_camera()
        source = Source(objects=tuple(OBJECT_COLORS), fps=FPS)
        return Clip(Episode(frames, masks=masks, seed=seed, source=source), contacts)

    def _create_object(self, shape: str, color: Vector) -> int:
        if shape == "cube":
            shape_ids = self._create_box_shapes((0.85 * OBJECT_RADIUS,) * 3, color)
        else:
            geometry = pybullet.GEOM_SPHERE if shape == "sphere" else pybullet.GEOM_CAPSULE
            visual_id = self._client.createVisualShape(
                geometry, radius=OBJECT_RADIUS, length=OBJECT_RADIUS, rgbaColor=(*color, 1)
            )
            collision_id = self._client.createCollisionShape(pybullet.GEOM_SPHERE, radius=OBJECT_RADIUS)
            shape_ids = (collision_id, visual_id)
        body_id = self._create_body(shape_ids, mass=1, position=np.zeros(3))
        # The large inertia about x and y keeps the object upright.
        self._client.changeDynamics(body_id, -1, localInertiaDiagonal=(1e6, 1e6, 0.03))
        return body_id

    def _create_box_shapes(self, half_extents: Vector, color: Vector) -> tuple[int, int]:
        """Return the collision and visual shape ids. The collision box is tall, so that contacts are horizontal."""
        visual_id = self._client.createVisualShape(pybullet.GEOM_BOX, halfExtents=half_extents, rgbaColor=(*color, 1))
        collision_id = self._client.createCollisionShape(pybullet.GEOM_BOX, halfExtents=(*half_extents[:2], 0.5))
        return collision_id, visual_id

    def _create_body(self, shape_ids: tuple[int, int], mass: float, position: np.ndarray) -> int:
        collision_id, visual_id = shape_ids
        body_id = self._client.createMultiBody(mass, collision_id, visual_id, position)
        self._client.changeDynamics(
            body_id, -1, restitution=0.95, lateralFriction=0, linearDamping=0.05, angularDamping=0.1
        )
        return body_id

    def _reset_objects(self, rng: np.random.Generator) -> None:
        for body_id, position in zip(self._object_ids, _sample_positions(rng), strict=True):
            yaw, heading = rng.uniform(-np.pi, np.pi, 2)
            quaternion = (0, 0, np.sin(yaw / 2), np.cos(yaw / 2))
            velocity = rng.uniform(0, MAX_INITIAL_SPEED) * np.array([np.cos(heading), np.sin(heading), 0])
            self._client.resetBasePositionAndOrientation(body_id, (*position, 0), quaternion)
            self._client.resetBaseVelocity(body_id, velocity, (0, 0, 0))
        self._client.performCollisionDetection()  # Clears the cached contacts of the previous clip.

    def _detect_contacts(self) -> np.ndarray:
        """Return whether each of OBJECT_PAIRS is in contact, shape (pairs,)."""
        is_in_contact = np.zeros(len(OBJECT_PAIRS), bool)
        for contact_point in self._client.getContactPoints():
            body_ids = sorted(contact_point[1:3])
            distance = contact_point[8]
            pair = tuple(body_id - self._object_ids[0] for body_id in body_ids)
            if distance < MAX_CONTACT_DISTANCE and pair in OBJECT_PAIRS:
                is_in_contact[OBJECT_PAIRS.index(pair)] = True
        return is_in_contact

    def _render_camera(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the RGB frame and its object labels, in which the background and the walls are 0."""
        _, _, rgba, _, body_ids = self._client.getCameraImage(
            FRAME_SIZE, FRAME_SIZE, self._view_matrix, self._projection_matrix
        )
        frame = np.reshape(rgba, (FRAME_SIZE, FRAME_SIZE, 4))[..., :3]
        labels = np.reshape(body_ids, (FRAME_SIZE, FRAME_SIZE)) - self._object_ids[0] + 1
        return frame, labels.clip(min=0)


def _sample_positions(rng: np.random.Generator) -> np.ndarray:
    """Return separated object positions by rejection sampling, shape (objects, 2)."""
    while True:
        positions = rng.uniform(-1, 1, (NUM_OBJECTS, 2)) * (ARENA_HALF_SIDE - 1.3 * OBJECT_RADIUS)
        distances = [np.linalg.norm(positions[first] - positions[second]) for first, second in OBJECT_PAIRS]
        if min(distances) >= MIN_INITIAL_DISTANCE:
            return positions
