"""The baseline that predicts no change."""

from typing import Literal, Self

from torch import Tensor

from worldmodel_env.dynamics.interface import Dynamics, Memory, Sizes
from worldmodel_env.validation import validated_dataclass


@validated_dataclass
class IdentitySettings:
    """The baseline that copies the current slots. It has no parameters."""

    kind: Literal["still"] = "still"
    """Selects this architecture."""

    @classmethod
    def get_named_variants(cls) -> dict[str, Self]:
        """Return the variants that `--dynamics` accepts, by name."""
        return {"copy": cls()}

    def build(self, sizes: Sizes) -> IdentityDynamics:
        """Build the model for inputs of `sizes`."""
        return IdentityDynamics(sizes)


class IdentityDynamics(Dynamics):
    """Returns the current slots as the prediction."""

    is_traceable = True
    num_burn_in_steps = 0

    def step(self, slots: Tensor, action: Tensor, memory: Memory) -> tuple[Tensor, Memory]:
        """Return `slots` and `memory` unchanged, for any `action`."""
        return slots, memory
