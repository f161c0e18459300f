"""The inspect command."""

from typing import Any

from tyro.conf import Positional

from worldmodel.arguments import PathLike


def inspect(directory: Positional[PathLike]) -> dict[str, Any]:
    """Describe a directory of episodes or a model, and verify its checksums.

    Args:
        directory: A directory of episodes, a model's directory, or a pretrained model (causalworld-push,
            causalworld-reach, robosuite-lift or vizdoom-defend-line).

    Returns:
        For episodes, a dict with `episodes`, `frames`, `with_masks`, and the episode counts by `envs` and `policies`;
        with rewards, also `success_rate`, `success_interval`, `mean_return` and `mean_last_reward`. For a model, a
        dict with `env`, `objects`, `movable`, `observation_shape`, `action_space`, `episode_steps`, `dynamics`,
        `parameters`, `fingerprint`, `real_steps`, and the `command` that trained it.
    """
    from worldmodel.pipelines.inspect import inspect_directory

    return inspect_directory(directory=directory)
