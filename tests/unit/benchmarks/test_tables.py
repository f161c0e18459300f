import pytest

from benchmarks.tables import Table, select_tables

TABLES = {table_id: Table(f"table {table_id}", {}, {}, num_seeds=1) for table_id in ("1", "5a")}


def test_empty_selection_returns_all_tables():
    assert select_tables(TABLES, ()) == TABLES


def test_selection_returns_only_the_named_tables():
    assert list(select_tables(TABLES, ("5a",))) == ["5a"]


def test_unknown_id_error_lists_the_valid_ids():
    with pytest.raises(ValueError, match="--only must be among 1, 5a, got 5"):
        select_tables(TABLES, ("1", "5"))
