"""The source of a custom Dynamics class that references code and values in every supported way."""

import sys
from types import ModuleType

from worldmodel_env.training.class_hash import compute_class_hash

SOURCE = """
import functools
import torch
import user_constants
from worldmodel_env import Dynamics

GAIN = 1.5
OFFSETS = torch.tensor([2.5])
NAMES = {"first", "second", "third"}

@functools.cache
def compute_scale(factor=3.5):
    return factor * GAIN * len(NAMES)

class Base(Dynamics):
    num_burn_in_steps = 45

    @property
    def damping(self):
        return 5.5

def create_class(bias):
    class Custom(Base):
        @torch.no_grad()
        def step(self, slots, action, memory):
            from user_constants import MASS
            return torch.tanh(slots) * compute_scale() + OFFSETS + bias + MASS - user_constants.DRAG, memory
    return Custom

Custom = create_class(6.5)
"""
CONSTANTS = "MASS = 7.5\nDRAG = 8.5\nUNUSED = 9.5"


def compute_source_hash(monkeypatch, old="", new=""):
    """Hash the class `Custom` after replacing the text `old` with `new` in both modules."""
    constants = ModuleType("user_constants")
    exec(CONSTANTS.replace(old, new), vars(constants))
    monkeypatch.setitem(sys.modules, "user_constants", constants)
    namespace = {"__name__": "__main__"}
    exec(SOURCE.replace(old, new), namespace)
    return compute_class_hash(namespace["Custom"])
