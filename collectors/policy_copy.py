"""Copies a policy together with the state in its closures, which `copy.deepcopy` does not copy."""

import io
import pickle
from typing import Any

import cloudpickle

from collectors.policies import Policy


def copy_policy(policy: Policy) -> Policy:
    """Return an independent copy of `policy`, or `policy` itself if it cannot be pickled."""
    # Classes are passed by reference: unpickling one by value would replace the original's methods.
    classes: list[type] = []

    class Pickler(cloudpickle.Pickler):
        def persistent_id(self, value: Any) -> int | None:
            if not isinstance(value, type):
                return None
            classes.append(value)
            return len(classes) - 1

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, index: int) -> type:
            return classes[index]

    buffer = io.BytesIO()
    try:
        Pickler(buffer).dump(policy)
        buffer.seek(0)
        return Unpickler(buffer).load()
    except Exception:  # Unpicklable objects raise arbitrary errors.
        return policy
