import pytest

from benchmarks.markdown import format_cell, format_table
from benchmarks.tables import Table


@pytest.mark.parametrize(
    ("score_name", "values", "expected"),
    [
        ("psnr", [], ""),
        ("psnr", [1.234], "1.23"),
        ("psnr", [11.0, 13.0], "12.0 ± 1.4"),
        ("psnr", [123.4], "123"),
        ("percent ari", [0.5], "50.0"),
        ("success_interval", [[0.1, 0.25]], "0.10 to 0.25"),
    ],
)
def test_cell_has_mean_and_sample_standard_deviation(score_name, values, expected):
    assert format_cell(score_name, values) == expected


def test_table_without_published_values_has_no_paper_column():
    table = Table("errors", rows={}, columns={"mse": "MSE"}, num_seeds=1)
    text = format_table("1", table, {"MLP": [{"mse": 2.0}]}, paper_results={})
    assert text == "## Table 1: errors\n\n|  | MSE |\n| --- | --- |\n| MLP | 2.00 |\n"
