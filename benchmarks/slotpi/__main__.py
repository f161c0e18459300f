"""Runs what is still missing of the experiments, and writes the tables. docs/slotpi.md says what to install."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import tyro
from joblib import Parallel

from benchmarks.slotpi.fluids import Fluid
from benchmarks.slotpi.questions import Questions
from benchmarks.slotpi.study import Data, Study
from benchmarks.slotpi.video import Continuation
from benchmarks.tables import Experiment, Table, chosen, write_tables
from worldmodel_env.dynamics import NAMED_DYNAMICS, DynamicsSettings, SlotPiSettings, TransformerSettings
from worldmodel_env.training.presets import FIXED_CAMERA, VIDEO
from worldmodel_env.training.stages.dynamics import DynamicsTrainingSettings
from worldmodel_env.training.stages.squared_error import SquaredError

HEAD = "# The SlotPi tables\n\n`python -m benchmarks.slotpi` wrote this. [SlotPi](slotpi.md) explains it.\n"


@dataclass(frozen=True)
class Budget:
    seeds: int = 3
    dynamics_steps: int = 400
    batch: int = 32
    length: int = 4
    """Steps of each roll-out in training."""
    painted_clips: int = 30
    question_steps: int = 1500
    fluid_steps: int = 1200
    fluid_batch: int = 2
    fluid_seeds: int = 1
    fluid_device: str = "cpu"


def tables(budget: Budget) -> dict[str, Table]:
    loss = SquaredError(
        num_steps=budget.dynamics_steps, batch_size=budget.batch, sequence_length=budget.length, learning_rate=1e-2
    )

    def continuing(settings: DynamicsSettings, loss: SquaredError | DynamicsTrainingSettings = loss) -> Continuation:
        return Continuation(replace(VIDEO, dynamics=loss).with_dynamics(settings), budget.painted_clips)

    def slotpi(**changes: Any) -> SlotPiSettings:
        return replace(SlotPiSettings(window=3, motion=8.0), **changes)

    usual = replace(FIXED_CAMERA.dynamics, steps=loss.steps, batch=loss.batch)
    models: dict[str, Experiment] = {
        "Copy last frame": continuing(NAMED_DYNAMICS["copy"]),
        "SlotFormer": continuing(TransformerSettings(attentions=("joint",), window=3, motion_gain=8.0)),
        "COMPAS": continuing(TransformerSettings(window=3, motion_gain=8.0)),
        "STATM": continuing(slotpi(weight=0.0)),
        "SlotPi": continuing(slotpi()),
        "The fixed-camera preset's dynamics and loss": continuing(FIXED_CAMERA.architecture.dynamics, usual),
    }
    forms: dict[str, Experiment] = {
        "λ = 1, attention": continuing(slotpi()),
        "λ = 0.1": continuing(slotpi(weight=0.1)),
        "λ learned": continuing(slotpi(weight=0.5, learned_weight=True)),
        "MLPs of 3 layers": continuing(slotpi(mlp_layers=3)),
        "With the image loss": continuing(slotpi(), replace(loss, image_weight=1.0)),
        "Without reading changes": continuing(slotpi(motion=0.0)),
    }
    video = {"psnr": "PSNR", "percent ssim": "SSIM × 100", "lpips": "LPIPS × 100", "percent fg_ari": "FG-ARI"}  # noqa: RUF001
    video |= {"percent fg_miou": "FG-mIoU", "percent ari": "ARI", "slot_mse_vs_copy": "Slot MSE ÷ copy"}
    steps = budget.question_steps
    futures: dict[str, Experiment] = {
        "No roll-out": Questions("none", steps),
        "SlotPi's roll-out": Questions("imagined", steps),
        "The true future": Questions("true", steps),
    }
    answers = {"percent linear": "Touch, linear", "percent products": "Touch, linear with products"}
    answers |= {"percent aloe": "Aloe, per option", "percent aloe choice": "Aloe, per question"}
    fluid = partial(Fluid, steps=budget.fluid_steps, batch=budget.fluid_batch, device=budget.fluid_device)
    fluids: dict[str, Experiment] = {
        "Persistence": Fluid("persistence", 0),
        "FNO": fluid("fno", rate=1e-2),
        "U-Net": fluid("unet"),
        "SlotPi": fluid("slotpi"),
    }
    flow = {"rmse": "RMSE", "mae": "MAE", "correlated": "High-correlation time, s", "early_rmse": "RMSE of 10 steps"}
    return {
        "2": Table("continuing clips", models, video, budget.seeds),
        "3": Table("questions, % right", futures, answers, budget.seeds),
        "5": Table("fluids", fluids, flow, budget.fluid_seeds),
        "7": Table("forms of SlotPi", forms, video, budget.seeds),
    }


def main(
    out: Path,
    only: tuple[str, ...] = (),
    data: Data = Data(),  # noqa: B008
    budget: Budget = Budget(),
    workers: int = -1,
) -> None:
    """After a kill, a second run goes on from the finished experiments.

    Args:
        out: The folder for clips, results and tables.md.
        only: The numbers of the tables to make. By default, all.
        workers: Processes to use. By default, one for each core.
    """
    study, wanted = Study(out, data), chosen(tables(budget), only)
    # Before the workers, which would each make them.
    if "5" in wanted:
        study.flows()
    if set(wanted) != {"5"}:
        study.trajectories()
    write_tables(study, wanted, HEAD, Path(__file__).with_name("paper.csv"), Parallel(workers))


if __name__ == "__main__":
    tyro.cli(main)
