"""The registry of built-in worlds, and the seed ranges reserved for tuning and evaluation."""

from dataclasses import dataclass
from pathlib import Path

PRETRAINED_DIRECTORY = Path(__file__).parent / "pretrained"
"""Holds the shipped models, each in a directory with the name of its world."""

DEFAULT_TIME_LIMIT = 1000
"""Maximum episode length, in steps, of an env that declares none."""

TUNING_SEED = 900_000
"""First seed of the range for comparing settings, which ends at EVALUATION_SEED."""

EVALUATION_SEED = 1_000_000
"""First seed of the range for evaluation. Training and tuning use only smaller seeds."""


@dataclass(frozen=True, kw_only=True)
class WorldSpec:
    """A built-in world: a simulator and a task, with the env ids registered for them."""

    name: str
    """The name that commands accept, such as "causalworld-push"."""

    title: str
    """The X in the env ids Pixels-X-v0, Real-X-v0 and Imagined-X-v0."""

    entry_point: str
    """The `Simulator` subclass, as "module:Class". It is imported when a real env is created."""

    max_episode_steps: int
    """The time limit, in steps."""

    action_keys: str = ""
    """Keyboard keys for `worldmodel play`, one character per discrete action after the first."""

    @property
    def pixels_id(self) -> str:
        """Id of the simulator with Dict(pixels, proprio) observations."""
        return f"Pixels-{self.title}-v0"

    @property
    def real_id(self) -> str:
        """Id of the simulator with the slot observations of the shipped model."""
        return f"Real-{self.title}-v0"

    @property
    def imagined_id(self) -> str:
        """Id of the shipped model as an env."""
        return f"Imagined-{self.title}-v0"


WORLDS = {
    world.name: world
    for world in [
        WorldSpec(
            name="causalworld-push",
            title="CausalWorldPush",
            entry_point="collectors.simulators.causalworld.push:PushEnv",
            max_episode_steps=32,
        ),
        WorldSpec(
            name="causalworld-reach",
            title="CausalWorldReach",
            entry_point="collectors.simulators.causalworld.reach:ReachEnv",
            max_episode_steps=32,
        ),
        WorldSpec(
            name="robosuite-lift",
            title="RobosuiteLift",
            entry_point="collectors.simulators.robosuite:LiftEnv",
            max_episode_steps=60,
        ),
        WorldSpec(
            name="vizdoom-defend-line",
            title="VizdoomDefendLine",
            entry_point="collectors.simulators.vizdoom:DefendLineEnv",
            max_episode_steps=2000,
            action_keys=" da",
        ),
    ]
}
"""All built-in worlds, by name. Each has a Pixels-* id."""

PRETRAINED_WORLDS = {name: world for name, world in WORLDS.items() if (PRETRAINED_DIRECTORY / name).is_dir()}
"""The worlds with a shipped model, by name. Only these have Real-* and Imagined-* ids."""

BUILTIN_ENV_IDS = {world.pixels_id for world in WORLDS.values()}
