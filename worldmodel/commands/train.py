"""The train command."""

from typing import Any

from tyro.conf import Positional

from worldmodel.arguments import DynamicsChoice, PathLike, PresetChoice


def train(
    episodes: Positional[PathLike],
    out: PathLike,
    preset: PresetChoice = "default",
    dynamics: DynamicsChoice | None = None,
    seed: int = 0,
    device: str = "cpu",
) -> dict[str, Any]:
    """Train a model on recorded episodes.

    Args:
        episodes: A directory of episodes from collect or import.
        out: A new directory for the model. After an interruption, the same command resumes from the last finished
            stage.
        preset: The hyperparameters. default selects a preset from the episodes. The others are fixed-camera,
            moving-camera, video, a built-in world's name, paper, paper-recurrent, paper-statm, and tiny, which tests a
            setup in seconds. Also a .toml settings file that overrides a preset, or from Python a Preset.
        dynamics: The dynamics architecture: compas, slotpi, or one of the baselines statm, compas-paper, slotformer,
            ocvp, ocvp-add, ocvp-slot, gnn, mlp and copy. By default, the preset's. A settings file's values override
            it. From Python, also a settings instance such as SlotPiSettings(), or a Dynamics subclass.
        seed: Seed of the training.
        device: The torch device, such as cpu or cuda.

    Returns:
        A dict with `out`, `logs` (the TensorBoard directory), `objects` (the number of object slots), `real_steps`,
        the perception `fingerprint`, and the training time in `seconds`.
    """
    from worldmodel.pipelines.train import train_model

    return train_model(
        episode_directory=episodes, output_directory=out, preset=preset, dynamics=dynamics, seed=seed, device=device
    )
