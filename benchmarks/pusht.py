"""Evaluates planning toward goal images in the PushT task."""

import json
from pathlib import Path

import numpy as np
import tyro

import worldmodel
from worldmodel_env.errors import require_dependency
from worldmodel_env.worlds import EVALUATION_SEED

with require_dependency("The PushT benchmark", 'pip install gym-pusht "pymunk<7"'):
    from gym_pusht.envs import PushTEnv


class ScoredPushT(PushTEnv):
    """PushT with the `places` and `tolerance` that goal-image scoring reads, in pixels of the 512 x 512 board."""

    tolerance = 20.0

    def __init__(self) -> None:
        super().__init__(obs_type="pixels")

    def places(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the (x, y) position of the block's center of mass, and that position in the env's goal pose."""
        center_of_mass = self.block.center_of_gravity
        goal_body = self.get_goal_pose_body(self.goal_pose)
        block_position = np.array(self.block.local_to_world(center_of_mass))
        goal_position = np.array(goal_body.local_to_world(center_of_mass))
        return block_position, goal_position


def main(model: Path, episodes: int = 50, seed: int = EVALUATION_SEED, workers: int | None = None) -> None:
    """Plan toward goal images in PushT, and print the result as JSON.

    Args:
        model: The output of: worldmodel fit gym_pusht:gym_pusht/PushT-v0 --kwargs '{"obs_type": "pixels"}'
        episodes: Number of evaluation episodes.
        seed: Seed of the first episode.
        workers: Number of processes.
    """
    result = worldmodel.plan(model, episodes, goal_images=True, env=ScoredPushT, seed=seed, workers=workers)
    print(json.dumps(result))


if __name__ == "__main__":
    tyro.cli(main)
