"""The overhead camera of the CausalWorld tasks."""

from collections.abc import Iterable

import numpy as np

from collectors.simulators.causalworld import scene
from collectors.simulators.causalworld.imports import pybullet

BODY_ID_BITS = 24
"""pybullet encodes a pixel's segment as `body_id + ((link_id + 1) << 24)`, or -1 for no body."""


class Camera:
    """Renders the static background once, and composites the moving bodies over it by depth.

    Args:
        client_id: The pybullet client of a scene that was just built.
        frame_size: Height and width of a frame, in pixels.
        num_objects: Number of blocks and goals in the scene.
    """

    def __init__(self, client_id: int, frame_size: int, num_objects: int) -> None:
        self.client_id = client_id
        self.frame_size = frame_size
        self.num_objects = num_objects
        self.view_matrix = pybullet.computeViewMatrixFromYawPitchRoll(
            cameraTargetPosition=(0, 0, 0.03), distance=0.28, yaw=0, pitch=-89.9, roll=0, upAxisIndex=2
        )
        self.projection_matrix = pybullet.computeProjectionMatrixFOV(fov=75, aspect=1, nearVal=0.01, farVal=2)

        for object_index in range(num_objects):
            self._hide_links(scene.FIRST_OBJECT_BODY_ID + object_index, [scene.BASE_LINK_ID])
        self._hide_links(scene.ROBOT_BODY_ID, range(scene.NUM_FINGERS * scene.LINKS_PER_FINGER + 1))
        self.background_image, self.background_depth, _ = self.render_visible_bodies()

    def hide_static_bodies(self) -> None:
        """Exclude the background from rendering. Call it after each reset, which rebuilds the bodies."""
        for body_id in scene.STATIC_BODY_IDS:
            self._hide_links(body_id, [scene.BASE_LINK_ID])
        self._hide_links(scene.ROBOT_BODY_ID, scene.LINK_IDS_ABOVE_CAMERA)

    def capture_frame(self) -> tuple[np.ndarray, np.ndarray]:
        """Render the whole scene.

        Returns:
            The RGB frame, uint8 of shape (size, size, 3), and its masks, uint8 of shape (size, size).
            The background has the label 0, followed by the objects and then by the fingers.
        """
        image, depth, segments = self.render_visible_bodies()
        is_foreground = depth < self.background_depth
        frame = np.where(is_foreground[..., None], image, self.background_image)

        body_ids = segments & (2**BODY_ID_BITS - 1)
        link_ids = (segments >> BODY_ID_BITS) - 1
        is_finger = body_ids == scene.ROBOT_BODY_ID
        is_object = (segments >= 0) & (body_ids >= scene.FIRST_OBJECT_BODY_ID)
        finger_labels = 1 + self.num_objects + (link_ids - 1) // scene.LINKS_PER_FINGER
        object_labels = 1 + body_ids - scene.FIRST_OBJECT_BODY_ID
        labels = np.select([is_finger, is_object], [finger_labels, object_labels])
        return frame, np.where(is_foreground, labels, 0).astype(np.uint8)

    def render_visible_bodies(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the RGB image, the depth buffer and the segment ids of the bodies that are not hidden."""
        _, _, rgba, depth, segments = pybullet.getCameraImage(
            self.frame_size,
            self.frame_size,
            self.view_matrix,
            self.projection_matrix,
            flags=pybullet.ER_SEGMENTATION_MASK_OBJECT_AND_LINKINDEX,
            renderer=pybullet.ER_TINY_RENDERER,
            physicsClientId=self.client_id,
        )
        shape = (self.frame_size, self.frame_size)
        image = np.asarray(rgba, np.uint8).reshape(*shape, 4)[..., :3]
        return image, np.reshape(depth, shape), np.reshape(segments, shape)

    def _hide_links(self, body_id: int, link_ids: Iterable[int]) -> None:
        for link_id in link_ids:
            pybullet.changeVisualShape(body_id, link_id, rgbaColor=(0, 0, 0, 0), physicsClientId=self.client_id)
