"""The pybullet ids of the bodies and links in a CausalWorld scene."""

ROBOT_BODY_ID = 1
STATIC_BODY_IDS = (0, 2, 3)
FIRST_OBJECT_BODY_ID = 4
"""The task's blocks and goals have consecutive ids from this one."""

BASE_LINK_ID = -1
NUM_FINGERS = 3
LINKS_PER_FINGER = 5
"""The links of the fingers have consecutive ids from 1."""
LINK_IDS_ABOVE_CAMERA = (1, 2, 6, 7, 11, 12)
