"""Finds the camera and the proprioception in an env's observations, and converts images."""

from worldmodel_env.observations.adapters import create_adapter
from worldmodel_env.observations.images import CHANNEL_COUNTS, FRAME_SIZE, convert_rendered_frame, resize_image
from worldmodel_env.observations.key_paths import index_observations
from worldmodel_env.observations.selector import ObservationSelector
from worldmodel_env.observations.wrapper_chain import is_instance_of, list_wrapper_chain

__all__ = [
    "CHANNEL_COUNTS",
    "FRAME_SIZE",
    "ObservationSelector",
    "convert_rendered_frame",
    "create_adapter",
    "index_observations",
    "is_instance_of",
    "list_wrapper_chain",
    "resize_image",
]
