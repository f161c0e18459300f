"""The graph neural network of C-SWM (Kipf et al., 2020)."""

from typing import Literal, Self

import torch
from torch import Tensor, nn

from worldmodel_env.dynamics.interface import Dynamics, Memory, Sizes
from worldmodel_env.networks import init_zeros
from worldmodel_env.validation import Dimension, validated_dataclass


@validated_dataclass
class GraphSettings:
    """A graph neural network over the slots of the current frame, as in C-SWM."""

    width: Dimension = 64
    """Number of hidden units of the edge and node MLPs."""
    kind: Literal["graph"] = "graph"
    """Selects this architecture."""

    @classmethod
    def get_named_variants(cls) -> dict[str, Self]:
        """Return the variants that `--dynamics` accepts, by name."""
        return {"gnn": cls()}

    def build(self, sizes: Sizes) -> GraphDynamics:
        """Build an untrained model for inputs of `sizes`."""
        return GraphDynamics(sizes, self)


class GraphDynamics(Dynamics):
    """One round of message passing on the complete graph of slots. It has no memory."""

    is_traceable = True
    num_burn_in_steps = 0
    edge_mask: Tensor

    def __init__(self, sizes: Sizes, settings: GraphSettings) -> None:
        super().__init__(sizes)
        width = settings.width
        # The first layers of both MLPs are split by input, so that they run per slot, not per edge.
        self.input_projection = nn.Linear(sizes.dim, 3 * width)
        self.slot_embedding = nn.Parameter(0.3 * torch.randn(sizes.slots, 3 * width))
        self.action_projection = nn.Linear(sizes.action, width)
        self.message_projection = nn.Linear(width, width)
        self.edge_mlp = _build_remaining_layers(width, width)
        self.node_mlp = _build_remaining_layers(width, sizes.dim)
        init_zeros(self.node_mlp[-1])
        self.register_buffer("edge_mask", 1 - torch.eye(sizes.slots)[..., None], persistent=False)

    def step(self, slots: Tensor, action: Tensor, memory: Memory) -> tuple[Tensor, Memory]:
        """Predict the next slots with one round of message passing. `memory` is returned unchanged."""
        receivers, senders, nodes = (self.input_projection(slots) + self.slot_embedding).chunk(3, -1)
        edges = self.edge_mlp(receivers[:, :, None] + senders[:, None])
        messages = (edges * self.edge_mask).sum(2)
        nodes = nodes + self.action_projection(action)[:, None] + self.message_projection(messages)
        return slots + self.node_mlp(nodes), memory


def _build_remaining_layers(width: int, output_dim: int) -> nn.Sequential:
    """Build the layers of a C-SWM MLP that follow its first linear layer."""
    return nn.Sequential(
        nn.ReLU(),
        nn.Linear(width, width),
        nn.LayerNorm(width),
        nn.ReLU(),
        nn.Linear(width, output_dim),
    )
