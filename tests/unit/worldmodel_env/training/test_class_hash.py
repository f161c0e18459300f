import pytest

from support.class_hash import compute_source_hash


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("tanh", "relu"),
        ("+ bias", "- bias"),
        ("factor * GAIN", "factor / GAIN"),
        ('"third"', '"fourth"'),
        *[(value, "0") for value in ("1.5", "2.5", "3.5", "45", "5.5", "6.5", "7.5", "8.5")],
    ],
)
def test_hash_changes_with_referenced_code_and_values(monkeypatch, old, new):
    assert compute_source_hash(monkeypatch, old, new) != compute_source_hash(monkeypatch)


@pytest.mark.parametrize(("old", "new"), [("9.5", "0"), ("import functools", "# Comment\n\nimport functools")])
def test_hash_ignores_comments_and_unreferenced_values(monkeypatch, old, new):
    assert compute_source_hash(monkeypatch, old, new) == compute_source_hash(monkeypatch)
