from functools import partial

import numpy as np
import pytest

from collectors.fingerprints import compute_fingerprint, find_changed_keys


def create_closure(value):
    return lambda observation: value


@pytest.mark.parametrize(
    "create_source",
    [
        create_closure,
        lambda value: create_closure(np.full(3, value)),
        lambda value: create_closure({"gains": [1, {value}]}),
        lambda value: partial(np.multiply, value),
    ],
)
def test_fingerprint_depends_on_values_but_not_on_identity(create_source):
    fingerprint = compute_fingerprint(create_source(1))
    assert compute_fingerprint(create_source(1)) == fingerprint
    assert find_changed_keys(compute_fingerprint(create_source(2)), fingerprint)


def test_fingerprint_depends_on_code():
    assert find_changed_keys(compute_fingerprint(lambda x: x + 1), compute_fingerprint(lambda x: x - 1))


def test_fingerprint_of_a_cyclic_structure_covers_its_values():
    def create_cycle(value):
        cycle = {"value": value}
        cycle["self"] = cycle
        return cycle

    assert find_changed_keys(compute_fingerprint(create_cycle(1)), compute_fingerprint(create_cycle(2)))
