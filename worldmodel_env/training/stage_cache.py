"""A content-addressed cache of stage results, from which an interrupted training run resumes."""

import hashlib
from collections.abc import Callable
from pathlib import Path

import safetensors.torch
from torch import Tensor, nn

from worldmodel_env.errors import UserError
from worldmodel_env.files import write_atomic
from worldmodel_env.training import distributed, logger
from worldmodel_env.training.class_hash import compute_package_hash
from worldmodel_env.training.optimization import fork_seeded_rng

Tensors = dict[str, Tensor]


def read_checkpoint(path: Path) -> Tensors:
    """Read a safetensors file into memory. It is not memory-mapped, since Windows cannot delete a mapped file.

    Raises:
        UserError: The file is damaged.
    """
    try:
        return safetensors.torch.load(path.read_bytes())
    except safetensors.SafetensorError as error:
        raise UserError(f"{path} is damaged ({error}). Delete it and run the command again.") from error


class StageCache:
    """Stores each stage's result under a hash of its settings and of all preceding stages.

    Each stage is seeded from its name, so a resumed run gives the same result as an uninterrupted run.

    Args:
        directory: Holds one safetensors file per stage.
        seed: The seed of the run.
        log_directory: The TensorBoard directory, which gets one subdirectory per stage. None disables logging.

    Attributes:
        key: The hash of the stages so far.
    """

    def __init__(self, directory: Path, seed: int, log_directory: Path | None = None) -> None:
        self.directory = directory
        self.seed = seed
        self.log_directory = log_directory
        self.num_stages = 0
        # Each rank samples its own shard of a batch, so results depend on the world size.
        self.key = f"{seed} {distributed.get_world_size()} {compute_package_hash()}"

    def load_or_compute(self, name: str, settings: object, compute: Callable[[], Tensors]) -> Tensors:
        """Return the result of the next stage, and compute it only on a cache miss.

        Args:
            name: The stage's name, which also determines its seed.
            settings: All inputs of the stage other than preceding stages. Its `repr` is hashed.
            compute: Runs the stage and returns its tensors by name.

        Returns:
            The tensors by name, on the CPU.
        """
        self.key = hashlib.sha256(f"{self.key} {name} {settings!r}".encode()).hexdigest()[:16]
        self.num_stages += 1
        path = self.directory / f"{name}-{self.key}.safetensors"
        if not distributed.run_on_rank_zero(path.exists):
            tensors = self._run_stage(name, compute)
            data = safetensors.torch.save({key: tensor.contiguous() for key, tensor in tensors.items()})
            distributed.run_on_rank_zero(lambda: write_atomic(path, data))
        return read_checkpoint(path)

    def load_or_train(self, name: str, settings: object, module: nn.Module, train: Callable[[], object]) -> None:
        """Restore a module's weights after the next stage, and train it only on a cache miss.

        Args:
            name: The stage's name, which also determines its seed.
            settings: All inputs of the stage other than preceding stages. Its `repr` is hashed.
            module: The module whose state dict is the stage's result.
            train: Updates `module` in place.
        """

        def compute_state_dict() -> Tensors:
            train()
            return module.state_dict()

        module.load_state_dict(self.load_or_compute(name, settings, compute_state_dict))

    def _run_stage(self, name: str, compute: Callable[[], Tensors]) -> Tensors:
        stage_seed = int.from_bytes(hashlib.sha256(f"{self.seed} {name}".encode()).digest()[:4])
        stage_log_directory = None
        if self.log_directory is not None:
            stage_log_directory = self.log_directory / f"{self.num_stages:02d}-{name}"
        with logger.log_to(stage_log_directory), fork_seeded_rng(stage_seed):
            return compute()
