"""Formats experiment results as Markdown tables."""

from collections.abc import Mapping, Sequence

import numpy as np

from benchmarks.tables import Scores, Table

PERCENT_SCORE_PREFIXES = ("decoder_mse", "lpips", "percent")
"""Scores whose names start with these are multiplied by 100, as in the papers."""


def format_table(
    table_id: str, table: Table, results: Mapping[str, Sequence[Scores]], paper_results: Mapping[str, str]
) -> str:
    """Return a table with its heading.

    Args:
        table_id: The table's number in the paper.
        table: Its definition.
        results: The scores of each seed, by row heading.
        paper_results: The published values by row heading. If there are any, they form the last column.
    """
    header = ["", *table.columns.values()]
    if paper_results:
        header.append("Paper")
    rows = [header, ["---"] * len(header)]
    for row_name, runs in results.items():
        cells = [row_name]
        for score_name in table.columns:
            values = [scores[score_name] for scores in runs if score_name in scores]
            cells.append(format_cell(score_name, values))
        if paper_results:
            cells.append(paper_results.get(row_name, ""))
        rows.append(cells)
    body = "".join(f"| {' | '.join(cells)} |\n" for cells in rows)
    return f"## Table {table_id}: {table.title}\n\n{body}"


def format_cell(score_name: str, values: Sequence[float]) -> str:
    """Return the mean of a score's `values` over seeds, with the sample standard deviation if there are several."""
    if not values:
        return ""
    if score_name == "success_interval":
        lower, upper = np.ravel(values)
        return f"{lower:.2f} to {upper:.2f}"
    scale = 100 if score_name.startswith(PERCENT_SCORE_PREFIXES) else 1
    mean = scale * float(np.mean(values))
    num_decimals = _select_num_decimals(mean)
    if len(values) == 1:
        return f"{mean:.{num_decimals}f}"
    std = scale * float(np.std(values, ddof=1))
    return f"{mean:.{num_decimals}f} ± {std:.{num_decimals}f}"


def _select_num_decimals(value: float) -> int:
    if value >= 100:
        return 0
    return 1 if value >= 10 else 2
