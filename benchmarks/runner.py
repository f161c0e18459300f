"""Runs the experiments of a set of tables, and caches each result so that an interrupted run can resume."""

import csv
import hashlib
import json
from itertools import product
from pathlib import Path
from typing import Protocol

import torch
from joblib import Parallel, delayed

from benchmarks.markdown import format_table
from benchmarks.tables import Experiment, Scores, Table
from worldmodel_env.files import write_atomic
from worldmodel_env.training.optimization import fork_seeded_rng


class Study(Protocol):
    """Provides the datasets of a benchmark. Its repr must identify them, since it is part of each cache key."""

    @property
    def directory(self) -> Path:
        """The output directory."""


def run_tables(study: Study, tables: dict[str, Table], preamble: str, paper_path: Path, parallel: Parallel) -> None:
    """Run the experiments that have no cached result, then print the tables and write them to tables.md.

    Args:
        study: The first argument of each experiment.
        tables: The tables by id. An experiment that is in several of them runs once per seed.
        preamble: The Markdown before the first table.
        paper_path: A CSV file of published values, with the columns "table", "row" and "figures".
        parallel: The worker pool.
    """
    runs: list[tuple[Experiment, int]] = []
    for table in tables.values():
        runs.extend(product(table.rows.values(), range(table.num_seeds)))
    runs = list(dict.fromkeys(runs))
    scores = parallel(delayed(load_or_run_experiment)(study, experiment, seed) for experiment, seed in runs)
    scores_by_run = dict(zip(runs, scores, strict=True))

    sections = []
    for table_id, table in tables.items():
        results = {}
        for row_name, experiment in table.rows.items():
            results[row_name] = [scores_by_run[experiment, seed] for seed in range(table.num_seeds)]
        sections.append(format_table(table_id, table, results, _read_paper_results(paper_path, table_id)))
    write_atomic(study.directory / "tables.md", "\n".join([preamble, *sections]).encode())
    print("\n".join(sections))


def load_or_run_experiment(study: Study, experiment: Experiment, seed: int) -> Scores:
    """Return the cached result of `experiment(study, seed)`. If there is none, compute it on one thread."""
    cache_key = hashlib.sha256(repr((study, experiment, seed)).encode()).hexdigest()[:16]
    path = study.directory / "results" / f"{cache_key}.json"
    if not path.exists():
        torch.set_num_threads(1)
        with fork_seeded_rng(seed):
            scores = experiment(study, seed)
        write_atomic(path, json.dumps(scores).encode())
    return json.loads(path.read_bytes())


def _read_paper_results(path: Path, table_id: str) -> dict[str, str]:
    with path.open(encoding="utf-8") as file:
        return {row["row"]: row["figures"] for row in csv.DictReader(file) if row["table"] == table_id}
