"""ViZDoom's Defend the Line scenario, with a scripted expert."""

import contextlib
import tempfile
import weakref
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from gymnasium import spaces

from collectors.experts import Controller, PolicyMixture
from collectors.simulators.base import Info, Simulator
from collectors.simulators.watchdog import start_watchdog
from worldmodel_env.errors import require_dependency
from worldmodel_env.observations import FRAME_SIZE, resize_image

with require_dependency("The ViZDoom simulator", "pip install vizdoom"):
    import vizdoom

FRAME_SKIP = 4
SCREEN_WIDTH = 160
MAX_MONSTERS = 6

# Action 0 is the no-op.
ATTACK = 1
TURN_RIGHT = 2
TURN_LEFT = 3
BUTTONS_BY_ACTION = [[0, 0, 0], [0, 0, 1], [0, 1, 0], [1, 0, 0]]
"""States of the scenario's buttons TURN_LEFT, TURN_RIGHT and ATTACK, for each action."""

# Parameters of the scripted expert, in screen pixels.
MIN_ATTACK_TOLERANCE = 5
DECOY_OFFSET_STD = 15


class DefendLineEnv(Simulator):
    """The player stands at a wall and shoots monsters, which respawn with more health.

    The actions are wait, attack, turn right and turn left, each repeated for 4 tics. The reward is 1
    for a kill and -1 for a death. "proprio" is the player's health. The terminal step has no frame, so
    it repeats the previous one with `info["pictured"]` False. `Simulator` describes the arguments.
    """

    metadata = Simulator.metadata | {"render_fps": round(vizdoom.DEFAULT_TICRATE / FRAME_SKIP)}
    object_names = tuple(f"monster {index + 1}" for index in range(MAX_MONSTERS))
    policy_mixture = PolicyMixture(
        noisy_probability=0.85,
        noise_range=(0.02, 0.35),
        blind_probabilities=(0.4, 0.4, 0.2),
    )

    def __init__(self, masks: bool = False, size: int = FRAME_SIZE, render_mode: str | None = None) -> None:
        action_space = spaces.Discrete(len(BUTTONS_BY_ACTION))
        proprio_space = spaces.Box(0, 100, (1,), np.float32)
        super().__init__(action_space, proprio_space, masks, size, render_mode)

    @property
    def visible_monsters(self) -> list[Any]:
        """The `vizdoom.Label` of each living monster on the screen."""
        return [label for label in self._game_state.labels if label.object_category == "Monster"]

    def compute_expert_action(self, goal: float | None = None) -> np.ndarray:
        """Turn toward the monster nearest to the crosshair, or `goal` pixels to its right, and attack."""
        monsters = self.visible_monsters
        if not monsters:  # Turn toward the angle 0, where the monsters spawn.
            angle_degrees = self._game.get_game_variable(vizdoom.GameVariable.ANGLE)
            signed_angle = (angle_degrees + 180) % 360 - 180
            return np.array(TURN_RIGHT if signed_angle > 0 else TURN_LEFT)
        target = min(monsters, key=lambda monster: abs(_compute_crosshair_offset(monster)))
        offset = _compute_crosshair_offset(target) + (goal or 0.0)
        if abs(offset) < max(MIN_ATTACK_TOLERANCE, target.width / 2):
            return np.array(ATTACK)
        return np.array(TURN_RIGHT if offset > 0 else TURN_LEFT)

    def sample_decoy_goal(self, rng: np.random.Generator) -> float:
        """Sample a horizontal offset from the target monster, in screen pixels."""
        return rng.normal(0, DECOY_OFFSET_STD)

    def sample_probe(self, rng: np.random.Generator) -> Controller:
        """Sample a controller that repeats one uniform action."""
        action = np.array(rng.integers(len(BUTTONS_BY_ACTION)))
        return lambda: action

    def _start_engine(self) -> None:
        game = vizdoom.DoomGame()
        game.load_config(str(Path(vizdoom.scenarios_path) / "defend_the_line.cfg"))
        game.set_screen_resolution(vizdoom.ScreenResolution.RES_160X120)
        game.set_screen_format(vizdoom.ScreenFormat.RGB24)
        game.set_labels_buffer_enabled(True)
        game.set_window_visible(False)
        # The engine writes files to its working directory, and outlives a parent that is killed.
        working_directory = tempfile.mkdtemp(prefix="vizdoom-")
        watchdog = start_watchdog(working_directory)
        self._stop_watchdog = weakref.finalize(self, watchdog.communicate)
        with contextlib.chdir(working_directory):
            game.init()
        self._game: Any = game

    def _stop_engine(self) -> None:
        self._game.close()
        del self._game
        self._stop_watchdog()

    def _reset_task(self, options: Info) -> Info:
        self._game.set_seed(int(self.np_random.integers(2**32, dtype=np.uint32)))
        self._game.new_episode()
        self._game_state = self._game.get_state()
        return {}

    def _apply_action(self, action: np.ndarray) -> tuple[float, bool, Info]:
        reward = self._game.make_action(BUTTONS_BY_ACTION[action], FRAME_SKIP)
        terminated = self._game.is_episode_finished()
        if not terminated:
            self._game_state = self._game.get_state()
        return reward, terminated, {"pictured": not terminated}

    def _render_camera(self) -> tuple[np.ndarray, np.ndarray | None]:
        frame = resize_image(self._game_state.screen_buffer, self.frame_size)
        if not self.has_masks:
            return frame, None
        # The engine's label values change between frames, so monsters are numbered from the left.
        monsters = sorted(self.visible_monsters, key=_compute_crosshair_offset)[:MAX_MONSTERS]
        label_by_engine_value = np.zeros(256, np.uint8)
        for label, monster in enumerate(monsters, start=1):
            label_by_engine_value[monster.value] = label
        masks = label_by_engine_value[self._game_state.labels_buffer]
        mask_shape = (self.frame_size, self.frame_size)
        return frame, cv2.resize(masks, mask_shape, interpolation=cv2.INTER_NEAREST_EXACT)

    def _read_proprio(self) -> np.ndarray:
        health = self._game.get_game_variable(vizdoom.GameVariable.HEALTH)
        return np.array([max(0, health)])


def _compute_crosshair_offset(monster: Any) -> float:
    """Return the distance of a label's center to the right of the crosshair, in screen pixels."""
    return monster.x + (monster.width - SCREEN_WIDTH) / 2
