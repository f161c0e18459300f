"""The arguments, the stage cache and the output of a training run, which `train` and `fit` share."""

import shutil
import time
from pathlib import Path
from typing import Any

from worldmodel.arguments import DynamicsChoice, PathLike, PresetChoice, check_seed
from worldmodel_env.checkpoints import save, validate_device
from worldmodel_env.episodes import Episodes
from worldmodel_env.files import check_path_available, check_writable, get_working_directory, normalize_output_path
from worldmodel_env.training import distributed
from worldmodel_env.training.preset_resolver import PRESET_NAMES, PresetResolver
from worldmodel_env.training.stage_cache import StageCache
from worldmodel_env.training.trainer import Trainer


class TrainingJob:
    """A training run. The constructor validates the arguments, and writes nothing.

    Args:
        output_directory: The new directory for the model. The logs go to `{output_directory}-logs`.
        preset: A preset's name, the path of a TOML settings file, or a Preset.
        dynamics: A name, a dynamics settings instance, a Dynamics subclass, or None for the preset's dynamics.
        seed: Seed of the training.
        device: The torch device.
    """

    def __init__(
        self, output_directory: PathLike, preset: PresetChoice, dynamics: DynamicsChoice | None, seed: int, device: str
    ) -> None:
        self.start_time = time.perf_counter()
        check_seed("seed", seed)
        check_path_available(Path(output_directory))
        self.output_directory = normalize_output_path(output_directory)
        self.log_directory = Path(f"{self.output_directory.absolute()}-logs")
        check_writable(self.log_directory / "events")
        self.preset_resolver = PresetResolver(preset, dynamics)
        self.dynamics_class = dynamics if isinstance(dynamics, type) else None
        self.device = validate_device(distributed.init_process_group(device))
        self.stage_cache = StageCache(get_working_directory(self.output_directory), int(seed), self.log_directory)
        self.options = _format_options(preset, dynamics, seed)

    def create_trainer(self, episodes: Episodes) -> Trainer:
        """Create the trainer, which trains perception on `episodes`."""
        preset = self.preset_resolver.resolve(episodes)
        return Trainer(episodes, preset, self.stage_cache, self.device, self.dynamics_class)

    def finish_training(self, trainer: Trainer, command: str) -> dict[str, Any]:
        """Run the last training stage, save the model, and delete the stage cache.

        Args:
            trainer: The result of `create_trainer`, after its training iterations.
            command: The command's name and its specific arguments, such as "train DIR". The model's metadata stores
                it, so it must not contain a local path.

        Returns:
            The result of `worldmodel.train`.
        """
        model = trainer.finalize_model(f"worldmodel {command} {self.options} --out MODEL")
        distributed.run_on_rank_zero(lambda: save(model, self.output_directory))
        distributed.run_on_rank_zero(lambda: shutil.rmtree(self.stage_cache.directory))
        return {
            "out": str(self.output_directory),
            "logs": str(self.log_directory),
            "objects": model.card.num_objects,
            "real_steps": model.card.num_real_steps,
            "fingerprint": model.fingerprint,
            "seconds": time.perf_counter() - self.start_time,
        }


def _format_options(preset: PresetChoice, dynamics: DynamicsChoice | None, seed: int) -> str:
    """Return the arguments as command-line options, with CUSTOM for a file or a Python object."""
    preset_name = preset if preset in PRESET_NAMES else "CUSTOM"
    options = f"--preset {preset_name} --seed {seed}"
    if dynamics is None:
        return options
    dynamics_name = dynamics if isinstance(dynamics, str) else "CUSTOM"
    return f"{options} --dynamics {dynamics_name}"
