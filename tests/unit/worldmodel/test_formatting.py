from worldmodel.formatting import format_error, format_result


def test_result_has_one_line_per_entry_table_row_and_paragraph():
    result = {
        "mean_return": 1 / 3,
        "html": None,
        "shape": (7, 16),
        "baselines": {"random": {"episodes": 2, "success_rate": None}},
        "verdict": ["First.", "Second."],
    }
    assert format_result(result).splitlines() == [
        "mean_return: 0.3333",
        "shape: [7, 16]",
        "baselines:",
        "  random: episodes 2",
        "verdict:",
        "  First.",
        "  Second.",
    ]


def test_error_includes_notes_and_escapes_control_characters():
    error = ValueError("invalid \x1b[2J")
    error.add_note("seed 5")
    assert format_error(error) == "error: invalid \\x1b[2J\nseed 5"
