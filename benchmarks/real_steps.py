"""Plots sample efficiency from docs/real_steps.csv: the real success rate against the number of real steps."""

import csv
from itertools import groupby
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.stats import binomtest

DOCS_DIRECTORY = Path(__file__).parent.parent / "docs"
STEP_TICKS = (7_000, 20_000, 35_000, 70_000)


def plot_success_rates(axes: Axes, agent_name: str, rows: list[dict[str, str]]) -> None:
    """Plot one agent's success rates, in percent, with 95% Wilson intervals.

    Args:
        axes: The axes to draw on.
        agent_name: The legend entry.
        rows: The agent's CSV rows, with "real_steps", "successes" and "episodes".
    """
    real_steps = [int(row["real_steps"]) for row in rows]
    tests = [binomtest(int(row["successes"]), int(row["episodes"])) for row in rows]
    success_rates = np.array([test.statistic for test in tests])
    intervals = np.array([test.proportion_ci(method="wilson") for test in tests])
    error_bars = np.abs(intervals.T - success_rates)
    axes.errorbar(real_steps, 100 * success_rates, 100 * error_bars, marker="o", capsize=3, label=agent_name)


def main() -> None:
    """Write docs/real_steps.png."""
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    with (DOCS_DIRECTORY / "real_steps.csv").open() as file:
        for agent_name, rows in groupby(csv.DictReader(file), lambda row: row["agent"]):
            plot_success_rates(axes, agent_name, list(rows))
    axes.set(xscale="log", xlabel="real steps used", ylabel="real success (%)", ylim=(-3, 103))
    axes.set_xticks(STEP_TICKS, [f"{tick:,}" for tick in STEP_TICKS])
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(DOCS_DIRECTORY / "real_steps.png", dpi=110)


if __name__ == "__main__":
    main()
