"""The definition of a results table: one experiment per row, and one score per column."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from worldmodel_env.errors import UserError

Scores = dict[str, float]
Experiment = Callable[[Any, int], Scores]
"""Maps a study, which provides the datasets, and a seed to scores. It must be hashable and have a stable repr."""


class Table(NamedTuple):
    """One table of a paper."""

    title: str
    rows: dict[str, Experiment]
    """The experiments by row heading."""
    columns: dict[str, str]
    """The column headings by score name."""
    num_seeds: int
    """Number of runs of each experiment, with seeds 0, 1 and so on."""


def select_tables(tables: dict[str, Table], table_ids: Sequence[str]) -> dict[str, Table]:
    """Return the tables with these ids, or all tables if `table_ids` is empty.

    Raises:
        UserError: If an id is not in `tables`.
    """
    unknown_ids = [table_id for table_id in table_ids if table_id not in tables]
    if unknown_ids:
        raise UserError(f"--only must be among {', '.join(tables)}, got {', '.join(unknown_ids)}.")
    return {table_id: tables[table_id] for table_id in table_ids or tables}
