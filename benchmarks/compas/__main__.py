"""Runs what is still missing of the experiments, and writes the tables."""

from pathlib import Path

import tyro
from joblib import Parallel, delayed

from benchmarks.compas.study import PUSH, Data, Study
from benchmarks.compas.tables import WORLD_TABLES, Budget, tables
from benchmarks.tables import chosen, write_tables

HEAD = (
    "# The COMPAS tables\n\n`python -m benchmarks.compas` wrote this. [The paper](compas.md#the-tables) explains it.\n"
)


def main(
    out: Path,
    only: tuple[str, ...] = (),
    data: Data = Data(),  # noqa: B008
    budget: Budget = Budget(),  # noqa: B008
    workers: int = -1,
) -> None:
    """After a kill, a second run goes on from the finished experiments.

    Args:
        out: The folder for episodes, results and tables.md.
        only: The numbers of the tables to make. By default, all.
        workers: Processes to use. By default, one for each core.
    """
    study, wanted, parallel = Study(out, data), chosen(tables(budget), only), Parallel(workers)
    worlds = {world for number, world in WORLD_TABLES.items() if str(number) in wanted} | {PUSH}
    parallel(delayed(study.trajectories)(world, test) for world in worlds for test in (False, True))
    write_tables(study, wanted, HEAD, Path(__file__).with_name("paper.csv"), parallel)


if __name__ == "__main__":
    tyro.cli(main)
