"""The experiments of each table of the COMPAS paper."""

from dataclasses import dataclass, replace
from typing import Any

from benchmarks.compas.dynamics import HORIZONS, BaselineEvaluation, PlanningEvaluation, SlotPrediction
from benchmarks.compas.extractors import ExtractorAndDynamics, Segmentation
from benchmarks.compas.study import PUSH
from benchmarks.tables import Experiment, Table
from worldmodel_env.dynamics import NAMED_DYNAMICS, DynamicsSettings, TransformerSettings
from worldmodel_env.training.presets import PAPER, PRESETS, Preset, SquaredError
from worldmodel_env.training.stages.dynamics import DynamicsTrainingSettings
from worldmodel_env.training.stages.perception import PerceptionTrainingSettings

DYNAMICS_BY_HEADING = {
    "Copy last frame": "copy",
    "Flat MLP": "mlp",
    "SlotFormer": "slotformer",
    "OCVP": "ocvp",
    "OCVP, added action": "ocvp-add",
    "OCVP, action slot": "ocvp-slot",
    "GNN": "gnn",
    "COMPAS": "compas-paper",
}
WORLD_TABLES = {1: "causalworld-reach", 2: PUSH, 3: "robosuite-lift", 4: "vizdoom-defend-line"}
WINDOW_SIZES = (3, 4, 10)
ERROR_HEADINGS = {"slot_mse": "Slot MSE", "slot_mse_vs_copy": "÷ copy", "decoder_mse": "Decoder MSE"}
MASK_HEADINGS = {
    "ari": "ARI",
    "fg_ari": "FG-ARI",
    "mbo": "mBO",
    "trajectory_idf1": "Trajectory IDF1",
    "episodic_idf1": "Episodic IDF1",
    "object_iou": "Fixed IoU",
}
PLANNING_COLUMNS = {
    "success_rate": "Real success",
    "success_interval": "95% interval",
    "mean_return": "Real return",
    "ms_per_action": "ms per action",
    "slot_mse_vs_copy 10": "Slot MSE ÷ copy, 10",
}


@dataclass(frozen=True)
class Budget:
    """The amount of training and evaluation in each experiment."""

    num_seeds: int = 3
    """Number of runs of each experiment, except in the planning table, which has one."""
    dynamics_steps: int = 400
    """Number of gradient steps of the dynamics."""
    batch_size: int = 32
    """Number of rollouts per gradient step of the dynamics."""
    extractor_steps: int = 400
    """Number of gradient steps of the extractor."""
    num_clips: int = 300
    """Number of clips on which the extractor is trained."""
    planning_dynamics_steps: int = 1000
    """Number of gradient steps of the dynamics in the planning table."""
    planning_step_fraction: float = 0.3
    """Fraction of the default preset's steps for the uncertainty head and the actor, in that table."""
    num_planning_episodes: int = 30
    """Number of evaluation episodes in that table."""


def create_tables(budget: Budget) -> dict[str, Table]:
    """Return every table by its number in the paper, in the paper's order."""
    tables_by_id = _build_prediction_tables(budget) | _build_segmentation_tables(budget)
    tables_by_id["8"] = _build_end_to_end_table(budget)
    tables_by_id["11"] = _build_planning_table(budget)
    table_ids = sorted(tables_by_id, key=lambda table_id: int(table_id.rstrip("ab")))
    return {table_id: tables_by_id[table_id] for table_id in table_ids}


def _build_prediction_tables(budget: Budget) -> dict[str, Table]:
    columns = _build_error_columns()
    tables_by_id = {}
    for table_number, world in WORLD_TABLES.items():
        presets = _build_dynamics_presets(world, budget.dynamics_steps, budget.batch_size, DYNAMICS_BY_HEADING)
        rows: dict[str, Experiment] = {heading: SlotPrediction(world, preset) for heading, preset in presets.items()}
        tables_by_id[str(table_number)] = Table(world, rows, columns, budget.num_seeds)

    def create_ablation(**changes: Any) -> Experiment:
        settings = TransformerSettings(**changes)
        return SlotPrediction(
            PUSH, _build_squared_error_preset(PUSH, settings, budget.dynamics_steps, budget.batch_size)
        )

    attention_rows = {
        "COMPAS": create_ablation(),
        "No interaction block": create_ablation(attentions=("action", "temporal")),
        "No temporal block": create_ablation(attentions=("action", "relation")),
        "No action block": create_ablation(attentions=("relation", "temporal")),
    }
    window_rows = {str(window): create_ablation(window=window) for window in WINDOW_SIZES}
    tables_by_id["7"] = Table("parts of the dynamics", attention_rows, columns, budget.num_seeds)
    tables_by_id["10"] = Table("the dynamics' context", window_rows, columns, budget.num_seeds)
    return tables_by_id


def _build_segmentation_tables(budget: Budget) -> dict[str, Table]:
    training = _build_extractor_training(budget)

    def create_ablation(**changes: Any) -> Experiment:
        return Segmentation(PAPER.architecture.perception.with_extractor_changes(**changes), training)

    def build_table(title: str, rows: dict[str, Experiment], num_steps: int) -> Table:
        columns = {f"{name} {num_steps}": heading for name, heading in MASK_HEADINGS.items()}
        return Table(title, rows, columns, budget.num_seeds)

    extractor_rows: dict[str, Experiment] = {
        "Recurrent": Segmentation(PRESETS["paper-recurrent"].architecture.perception, training),
        "Recurrent, with STATM": Segmentation(PRESETS["paper-statm"].architecture.perception, training),
        "COMPAS": create_ablation(),
        "Default preset": Segmentation(PRESETS[PUSH].architecture.perception, PRESETS[PUSH].perception),
    }
    ablation_rows = {
        "COMPAS": create_ablation(),
        "No temporal block": create_ablation(temporal_attention="none"),
        "No temporal encoding": create_ablation(time_encoding="none"),
        "Neither": create_ablation(temporal_attention="none", time_encoding="none"),
        "No slot encoding": create_ablation(slot_encoding="none"),
    }
    window_rows = {str(window): create_ablation(window=window) for window in WINDOW_SIZES}
    return {
        "5a": build_table("extractors, over 20 steps", extractor_rows, 20),
        "5b": build_table("extractors, over 100 steps", extractor_rows, 100),
        "6": build_table("parts of the extractor", ablation_rows, 100),
        "9": build_table("the extractor's context", window_rows, 100),
    }


def _build_end_to_end_table(budget: Budget) -> Table:
    training = _build_extractor_training(budget)
    # End to end, the dynamics is trained on the extractor's clips. Separate training gets as many.
    dynamics_training = replace(
        PAPER.dynamics,
        num_steps=budget.extractor_steps,
        batch_size=training.batch_size,
        sequence_length=training.num_extra_frames,
    )
    preset = replace(PAPER, perception=training, dynamics=dynamics_training)
    rows: dict[str, Experiment] = {
        "Separate": ExtractorAndDynamics(preset, is_end_to_end=False),
        "End to end": ExtractorAndDynamics(preset, is_end_to_end=True),
    }
    title = "separate and end-to-end training of the paper preset"
    return Table(title, rows, _build_error_columns(), budget.num_seeds)


def _build_planning_table(budget: Budget) -> Table:
    short_preset = PRESETS[PUSH].scale_steps(budget.planning_step_fraction)
    dynamics_by_heading = DYNAMICS_BY_HEADING | {"STATM": "statm", "SlotPi": "slotpi"}
    presets = _build_dynamics_presets(PUSH, budget.planning_dynamics_steps, budget.batch_size, dynamics_by_heading)
    rows: dict[str, Experiment] = {}
    for heading, preset in presets.items():
        planning_preset = replace(preset, uncertainty=short_preset.uncertainty, actor=short_preset.actor)
        rows[heading] = PlanningEvaluation(planning_preset, budget.num_planning_episodes)
    for policy_name in ("scripted", "cloned", "random"):
        rows[policy_name.title()] = BaselineEvaluation(policy_name, budget.num_planning_episodes)
    return Table("planning in the real Push", rows, PLANNING_COLUMNS, num_seeds=1)


def _build_error_columns() -> dict[str, str]:
    columns = {}
    for name, heading in ERROR_HEADINGS.items():
        for horizon in HORIZONS:
            columns[f"{name} {horizon}"] = f"{heading}, {horizon}"
    return columns


def _build_extractor_training(budget: Budget) -> PerceptionTrainingSettings:
    return replace(PAPER.perception, num_clips=budget.num_clips, extractor_steps=budget.extractor_steps)


def _build_dynamics_presets(
    world: str, num_steps: int, batch_size: int, dynamics_by_heading: dict[str, str]
) -> dict[str, Preset]:
    """Return presets of equal budget by row heading: the named dynamics, and then the world's default."""
    presets = {
        heading: _build_squared_error_preset(world, NAMED_DYNAMICS[name], num_steps, batch_size)
        for heading, name in dynamics_by_heading.items()
    }
    default = PRESETS[world]
    assert isinstance(default.dynamics, DynamicsTrainingSettings)
    num_distractors = default.dynamics.num_distractors * batch_size // default.dynamics.batch_size
    training = replace(default.dynamics, num_steps=num_steps, batch_size=batch_size, num_distractors=num_distractors)
    presets["Default dynamics"] = _build_squared_error_preset(
        world, default.architecture.dynamics, num_steps, batch_size
    )
    presets["Default dynamics and loss"] = replace(default, dynamics=training)
    return presets


def _build_squared_error_preset(world: str, settings: DynamicsSettings, num_steps: int, batch_size: int) -> Preset:
    learning_rate = 2e-2 if isinstance(settings, TransformerSettings) else 8e-3
    training = SquaredError(num_steps=num_steps, batch_size=batch_size, learning_rate=learning_rate)
    return replace(PRESETS[world], dynamics=training).with_dynamics(settings)
