"""Trains a model on recorded episodes."""

from typing import Any

from worldmodel.arguments import DynamicsChoice, PathLike, PresetChoice
from worldmodel.pipelines.training_job import TrainingJob
from worldmodel_env.episodes import Episodes


def train_model(
    *,
    episode_directory: PathLike,
    output_directory: PathLike,
    preset: PresetChoice,
    dynamics: DynamicsChoice | None,
    seed: int,
    device: str,
) -> dict[str, Any]:
    """Run `worldmodel.train`, which documents the arguments and the result."""
    job = TrainingJob(output_directory, preset, dynamics, seed, device)
    trainer = job.create_trainer(Episodes(episode_directory))
    trainer.train_iteration()
    return job.finish_training(trainer, "train DIR")
