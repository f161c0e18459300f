"""A transformer over a window of slots. Equation numbers refer to the COMPAS paper."""

from typing import Literal, Self

import torch
from torch import Tensor, nn

from worldmodel_env.dynamics.interface import Sizes
from worldmodel_env.dynamics.windowed import SlotProjection, WindowedDynamics
from worldmodel_env.networks import AttentionScope, SpaceTimeLayer, compute_sinusoidal_encoding, init_zeros
from worldmodel_env.validation import (
    Dimension,
    DimensionOrZero,
    NonNegativeFloat,
    check_attention_heads,
    check_constraint,
    validated_dataclass,
)


@validated_dataclass
class TransformerSettings:
    """A transformer over a window of slots: COMPAS as published, SlotFormer, or a form of OCVP."""

    attentions: tuple[AttentionScope, ...] = ("action", "relation", "temporal")
    """Parallel attention branches. A slot attends to the actions ("action"), to the slots of its
    frame ("relation"), to itself in every frame ("temporal"), or to all slots ("joint")."""
    action_input: Literal["none", "added", "slot"] = "none"
    """Action conditioning other than attention: none, added to each slot, or as an extra slot."""
    width: DimensionOrZero = 32
    """Number of channels in a token. 0 uses the slot dimension."""
    num_layers: Dimension = 2
    """Number of transformer layers."""
    num_heads: Dimension = 2
    """Number of heads in each attention branch. It must divide `width`."""
    window: Dimension = 4
    """Number of input frames, 2 or more."""
    uses_slot_embedding: bool = True
    """Add a learned embedding to each slot, since geometry alone does not identify an object."""
    is_residual: bool = True
    """Predict the change of the slots instead of their values."""
    motion_gain: NonNegativeFloat = 0.0
    """Scale of the slot velocity input, which attention is slow to infer. 0 omits it, as in the papers."""
    kind: Literal["transformer"] = "transformer"
    """Selects this architecture."""

    def __post_init__(self) -> None:
        check_attention_heads(self.width, self.num_heads)
        check_constraint(
            0 < len(self.attentions) == len(set(self.attentions)),
            f"attentions must have at least one element and no duplicates, got {self.attentions}.",
        )

    @classmethod
    def get_named_variants(cls) -> dict[str, Self]:
        """Return the variants that `--dynamics` accepts, by name."""
        return {
            "compas-paper": cls(),
            "slotformer": cls(attentions=("joint",)),
            "ocvp": cls(attentions=("relation", "temporal")),
            "ocvp-add": cls(attentions=("relation", "temporal"), action_input="added"),
            "ocvp-slot": cls(attentions=("relation", "temporal"), action_input="slot"),
        }

    def build(self, sizes: Sizes) -> TransformerDynamics:
        """Build an untrained model for inputs of `sizes`."""
        return TransformerDynamics(sizes, self)


class TransformerDynamics(WindowedDynamics):
    """Recomputes attention over the whole window at each step."""

    time_encoding: Tensor

    def __init__(self, sizes: Sizes, settings: TransformerSettings) -> None:
        super().__init__(sizes, settings.window)
        self.settings = settings
        width = settings.width or sizes.dim
        self.input_projection = SlotProjection(sizes.dim, width, settings.motion_gain)
        self.action_projection = nn.Linear(sizes.action, width)
        self.slot_embedding = nn.Parameter(torch.randn(sizes.slots, width)) if settings.uses_slot_embedding else None
        time_encoding = compute_sinusoidal_encoding(torch.arange(settings.window), width)
        self.register_buffer("time_encoding", time_encoding, persistent=False)
        self.layers = nn.ModuleList(
            SpaceTimeLayer(settings.attentions, width, settings.num_heads) for _ in range(settings.num_layers)
        )
        self.output_projection = nn.Linear(width, sizes.dim)
        if settings.is_residual:
            init_zeros(self.output_projection)

    def predict(self, slots: Tensor, actions: Tensor) -> Tensor:
        """Predict the next slots, shape (batch, slots, dim), from the tokens of the last frame."""
        tokens, action_tokens = self._embed_inputs(slots, actions)
        for layer in self.layers:
            # The prediction uses only the last frame of the last layer.
            first_frame = -1 if layer is self.layers[-1] else 0
            tokens = layer(tokens, action_tokens, first_frame)
        output = self.output_projection(tokens[:, -1, : self.sizes.slots])
        return slots[:, -1] + output if self.settings.is_residual else output

    def _embed_inputs(self, slots: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        """Return the slot tokens and the action tokens (equations 4 to 7)."""
        tokens = self.input_projection(slots)
        action_tokens = self.action_projection(actions)
        if self.slot_embedding is not None:
            tokens = tokens + self.slot_embedding
        if self.settings.action_input == "added":
            tokens = tokens + action_tokens[:, :, None]
        elif self.settings.action_input == "slot":
            tokens = torch.cat([tokens, action_tokens[:, :, None]], 2)
        return tokens + self.time_encoding[:, None], action_tokens + self.time_encoding
