"""The experiments in each table of the SlotPi paper."""

from dataclasses import dataclass, replace
from functools import partial

from benchmarks.slotpi.fluid_prediction import FluidPrediction
from benchmarks.slotpi.question_answering import QuestionAnswering
from benchmarks.slotpi.video_prediction import VideoPrediction
from benchmarks.tables import Experiment, Table
from worldmodel_env.dynamics import NAMED_DYNAMICS, DynamicsSettings, SlotPiSettings, TransformerSettings
from worldmodel_env.training.presets import FIXED_CAMERA, VIDEO
from worldmodel_env.training.stages.dynamics import DynamicsTrainingSettings
from worldmodel_env.training.stages.squared_error import SquaredError

FLUID_TABLE_ID = "5"
SLOTPI = SlotPiSettings(window=3, motion=8.0)
COMPAS = TransformerSettings(window=3, motion_gain=8.0)
VIDEO_COLUMNS = {
    "psnr": "PSNR",
    "percent ssim": "SSIM × 100",  # noqa: RUF001
    "lpips": "LPIPS × 100",  # noqa: RUF001
    "percent fg_ari": "FG-ARI",
    "percent fg_miou": "FG-mIoU",
    "percent ari": "ARI",
    "slot_mse_vs_copy": "Slot MSE ÷ copy",
}
QUESTION_COLUMNS = {
    "percent linear": "Contact, linear",
    "percent products": "Contact, linear with products",
    "percent aloe": "Aloe, per option",
    "percent aloe choice": "Aloe, per question",
}
FLUID_COLUMNS = {
    "rmse": "RMSE",
    "mae": "MAE",
    "correlated": "High-correlation time, s",
    "early_rmse": "RMSE of 10 steps",
}


@dataclass(frozen=True)
class Budget:
    """Training and evaluation budgets."""

    num_seeds: int = 3
    """Number of runs of each experiment on clips."""
    dynamics_steps: int = 400
    """Number of gradient steps for each dynamics model."""
    batch_size: int = 32
    """Number of rollouts per gradient step."""
    sequence_length: int = 4
    """Number of steps per training rollout."""
    num_decoded_clips: int = 30
    """Number of test clips on which images and masks are scored."""
    question_steps: int = 1500
    """Number of gradient steps for each question-answering head."""
    fluid_steps: int = 1200
    """Number of gradient steps for each fluid model."""
    fluid_batch_size: int = 2
    """Number of rollouts per gradient step of a fluid model."""
    num_fluid_seeds: int = 1
    """Number of runs of each fluid experiment."""
    fluid_device: str = "cpu"
    """The torch device of the fluid experiments."""


def create_tables(budget: Budget) -> dict[str, Table]:
    """Return the tables by their number in the paper."""
    return {
        "2": _create_video_table(budget),
        "3": _create_question_table(budget),
        FLUID_TABLE_ID: _create_fluid_table(budget),
        "7": _create_ablation_table(budget),
    }


def _create_video_table(budget: Budget) -> Table:
    create_experiment = partial(_create_video_experiment, budget)
    preset_training = replace(FIXED_CAMERA.dynamics, num_steps=budget.dynamics_steps, batch_size=budget.batch_size)
    rows = {
        "Copy last frame": create_experiment(NAMED_DYNAMICS["copy"]),
        "SlotFormer": create_experiment(replace(COMPAS, attentions=("joint",))),
        "COMPAS": create_experiment(COMPAS),
        "STATM": create_experiment(replace(SLOTPI, weight=0.0)),
        "SlotPi": create_experiment(SLOTPI),
        "The fixed-camera preset's dynamics and loss": create_experiment(
            FIXED_CAMERA.architecture.dynamics, preset_training
        ),
    }
    return Table("video prediction", rows, VIDEO_COLUMNS, budget.num_seeds)


def _create_ablation_table(budget: Budget) -> Table:
    create_experiment = partial(_create_video_experiment, budget)
    rows = {
        "λ = 1, attention": create_experiment(SLOTPI),
        "λ = 0.1": create_experiment(replace(SLOTPI, weight=0.1)),
        "λ learned": create_experiment(replace(SLOTPI, weight=0.5, learned_weight=True)),
        "MLPs of 3 layers": create_experiment(replace(SLOTPI, mlp_layers=3)),
        "With the image loss": create_experiment(SLOTPI, _create_squared_error_settings(budget, image_weight=1.0)),
        "Without motion input": create_experiment(replace(SLOTPI, motion=0.0)),
    }
    return Table("SlotPi ablations", rows, VIDEO_COLUMNS, budget.num_seeds)


def _create_question_table(budget: Budget) -> Table:
    rows: dict[str, Experiment] = {
        "No rollout": QuestionAnswering("none", budget.question_steps),
        "SlotPi rollout": QuestionAnswering("predicted", budget.question_steps),
        "Ground-truth future": QuestionAnswering("ground_truth", budget.question_steps),
    }
    return Table("question answering, accuracy in %", rows, QUESTION_COLUMNS, budget.num_seeds)


def _create_fluid_table(budget: Budget) -> Table:
    create_experiment = partial(
        FluidPrediction, num_steps=budget.fluid_steps, batch_size=budget.fluid_batch_size, device=budget.fluid_device
    )
    rows: dict[str, Experiment] = {
        "Persistence": FluidPrediction("persistence", num_steps=0),
        "FNO": create_experiment("fno", learning_rate=1e-2),
        "U-Net": create_experiment("unet"),
        "SlotPi": create_experiment("slotpi"),
    }
    return Table("fluid prediction", rows, FLUID_COLUMNS, budget.num_fluid_seeds)


def _create_video_experiment(
    budget: Budget, dynamics: DynamicsSettings, training: SquaredError | DynamicsTrainingSettings | None = None
) -> Experiment:
    """Return an experiment that trains `dynamics`, by default with the paper's squared error."""
    preset = replace(VIDEO, dynamics=training or _create_squared_error_settings(budget))
    return VideoPrediction(preset.with_dynamics(dynamics), budget.num_decoded_clips)


def _create_squared_error_settings(budget: Budget, image_weight: float = 0.0) -> SquaredError:
    return SquaredError(
        num_steps=budget.dynamics_steps,
        batch_size=budget.batch_size,
        sequence_length=budget.sequence_length,
        image_weight=image_weight,
        learning_rate=1e-2,
    )
