"""SlotPi: spatiotemporal attention plus an Euler step of Hamilton's equations on a learned energy.

Equation numbers refer to section 3 of the SlotPi paper. The paper has no actions; here an action
is a learned force on each slot.
"""

from typing import Literal, Self

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from worldmodel_env.dynamics.interface import Memory, Sizes
from worldmodel_env.dynamics.windowed import SlotProjection, WindowedDynamics
from worldmodel_env.errors import UserError
from worldmodel_env.networks import AttentionLayer, SpaceTimeLayer, build_mlp, compute_sinusoidal_encoding, init_zeros
from worldmodel_env.validation import (
    Dimension,
    DimensionOrZero,
    NonNegativeFloat,
    PositiveFloat,
    check_attention_heads,
    validated_dataclass,
)


@validated_dataclass
class SlotPiSettings:
    """SlotPi, or STATM if the Hamiltonian module has a weight of 0."""

    width: Dimension = 32
    """Number of channels in a token."""
    layers: Dimension = 2
    """Number of layers in the spatiotemporal module."""
    heads: Dimension = 2
    """Number of attention heads. It must divide `width`."""
    window: Dimension = 4
    """Number of input (burn-in) frames, 2 or more."""
    weight: NonNegativeFloat = 1.0
    """Weight of the Hamiltonian module, the paper's lambda. 0 omits the module, which gives STATM."""
    learned_weight: bool = False
    """Learn lambda in (0, 1), with `weight` as its initial value."""
    mlp_layers: DimensionOrZero = 0
    """Depth of the MLPs that compute momentum, coordinates and energy. 0 uses attention instead."""
    time_step: PositiveFloat = 0.125
    """Step size of the Euler integrator."""
    identity: bool = True
    """Add a learned embedding to each slot. The patches of a homogeneous field need none."""
    motion: NonNegativeFloat = 0.0
    """Scale of the slot velocity input, which attention is slow to infer. 0 omits it, as in the paper."""
    kind: Literal["slotpi"] = "slotpi"
    """Selects this architecture."""

    def __post_init__(self) -> None:
        check_attention_heads(self.width, self.heads, "heads")
        if self.learned_weight and not 0 < self.weight < 1:
            raise UserError(f"weight must be in (0, 1) when learned_weight is true, got {self.weight}.")

    @classmethod
    def get_named_variants(cls) -> dict[str, Self]:
        """Return the variants that `--dynamics` accepts, by name."""
        return {"slotpi": cls(), "statm": cls(weight=0.0)}

    def build(self, sizes: Sizes) -> SlotPi:
        """Build an untrained model for inputs of `sizes`."""
        return SlotPi(sizes, self)


class HamiltonianModule(nn.Module):
    """The paper's physical module. Coordinates, momentum and force have shape (batch, slots, width)."""

    def __init__(self, settings: SlotPiSettings) -> None:
        super().__init__()
        width = settings.width
        self.time_step = settings.time_step
        self.uses_attention = settings.mlp_layers == 0
        self.momentum_encoder = _build_encoder(settings, settings.window * width)
        self.coordinate_encoder = _build_encoder(settings, width)
        self.energy_encoder = _build_encoder(settings, width)
        self.phase_projection = nn.Linear(2 * width, width)
        self.energy_head = nn.Linear(width, 1)

    def forward(self, tokens: Tensor, force: Tensor) -> Tensor:
        """Return the next coordinates from `tokens`, (batch, window, slots, width) (equation 4)."""
        coordinates, momentum = self.encode_phase_state(tokens)
        # Applied after the coordinate update, the force would have no effect on this step.
        momentum = momentum + self.time_step * force
        velocity, _ = self.compute_time_derivatives(coordinates, momentum)
        return coordinates + self.time_step * velocity

    def encode_phase_state(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """Return the last frame's coordinates and momentum (equation 1).

        Args:
            tokens: Shape (batch, window, slots, width).
        """
        slot_histories = tokens.transpose(1, 2)
        if self.uses_attention:
            momentum_inputs = [slot_histories[:, :, -1:], slot_histories[:, :, :-1]]
        else:
            momentum_inputs = [slot_histories.flatten(2)]
        coordinates = self.coordinate_encoder(tokens[:, -1])
        momentum = self.momentum_encoder(*momentum_inputs).flatten(2)
        return coordinates, momentum

    def compute_energy(self, coordinates: Tensor, momentum: Tensor) -> Tensor:
        """Return the energy of each slot, shape (batch, slots) (equation 2)."""
        phase_tokens = self.phase_projection(torch.cat([coordinates, momentum], -1))
        return functional.softplus(self.energy_head(self.energy_encoder(phase_tokens)))[..., 0]

    def compute_time_derivatives(self, coordinates: Tensor, momentum: Tensor) -> tuple[Tensor, Tensor]:
        """Return the time derivatives of the coordinates and the momentum (equation 3).

        It also works under `torch.no_grad` and `torch.inference_mode`.
        """
        create_graph = torch.is_grad_enabled() and (coordinates.requires_grad or momentum.requires_grad)
        # Only the math attention kernel has a second derivative.
        with torch.inference_mode(False), torch.enable_grad(), sdpa_kernel(SDPBackend.MATH):
            coordinates = coordinates.clone().requires_grad_()
            momentum = momentum.clone().requires_grad_()
            hamiltonian = self.compute_energy(coordinates, momentum).sum()
            coordinate_gradient, momentum_gradient = torch.autograd.grad(
                hamiltonian, [coordinates, momentum], create_graph=create_graph
            )
        return momentum_gradient, -coordinate_gradient


class SlotPi(WindowedDynamics):
    """Sums the predictions of the spatiotemporal module and the Hamiltonian module."""

    time_encoding: Tensor

    def __init__(self, sizes: Sizes, settings: SlotPiSettings) -> None:
        super().__init__(sizes, settings.window)
        self.settings = settings
        width = settings.width
        self.input_projection = SlotProjection(sizes.dim, width, settings.motion)
        self.force_projection = nn.Linear(sizes.action, sizes.slots * width, bias=False)
        self.slot_embedding = nn.Parameter(torch.randn(sizes.slots, width)) if settings.identity else 0.0
        time_encoding = compute_sinusoidal_encoding(torch.arange(settings.window), width)
        self.register_buffer("time_encoding", time_encoding, persistent=False)
        self.layers = nn.ModuleList(
            SpaceTimeLayer(("relation", "temporal"), width, settings.heads) for _ in range(settings.layers)
        )
        self.hamiltonian = HamiltonianModule(settings) if settings.weight else None
        self.weight_logit = nn.Parameter(torch.tensor(settings.weight).logit()) if settings.learned_weight else None
        self.output_projection = init_zeros(nn.Linear(width, sizes.dim))
        # The Hamiltonian module calls autograd, which cannot be traced.
        self.is_traceable = self.hamiltonian is None

    def predict(self, slots: Tensor, actions: Tensor) -> Tensor:
        """Predict the next slots, shape (batch, slots, dim), from the attention and Hamiltonian branches."""
        tokens = self._embed_slots(slots)
        forces = self.force_projection(actions).unflatten(-1, (self.sizes.slots, -1))
        hidden = tokens + forces
        for layer in self.layers:  # Equation 5
            # The prediction uses only the last frame of the last layer.
            first_frame = -1 if layer is self.layers[-1] else 0
            hidden = layer(hidden, None, first_frame)
        hidden = hidden[:, -1]
        if self.hamiltonian is not None:  # Equation 6
            weight = self.settings.weight if self.weight_logit is None else self.weight_logit.sigmoid()
            hidden = hidden + weight * self.hamiltonian(tokens, forces[:, -1])
        return slots[:, -1] + self.output_projection(hidden)

    def energy(self, slots: Tensor, memory: Memory) -> Tensor:
        """Compute the learned energy of each slot. The sum over slots is the Hamiltonian.

        Args:
            slots: Shape (batch, slots, dim).
            memory: The memory of the same state.

        Returns:
            Positive values of shape (batch, slots), in arbitrary units.

        Raises:
            UserError: The model has no Hamiltonian module.
        """
        if self.hamiltonian is None:
            raise UserError("This model has no energy, because its weight is 0. Train with --dynamics slotpi.")
        past_slots, _ = memory
        tokens = self._embed_slots(torch.cat([past_slots, slots[:, None]], 1))
        coordinates, momentum = self.hamiltonian.encode_phase_state(tokens)
        return self.hamiltonian.compute_energy(coordinates, momentum)

    def _embed_slots(self, slots: Tensor) -> Tensor:
        return self.input_projection(slots) + self.slot_embedding + self.time_encoding[:, None]


def _build_encoder(settings: SlotPiSettings, mlp_input_dim: int) -> nn.Module:
    if settings.mlp_layers == 0:
        return AttentionLayer(settings.width, settings.heads)
    return build_mlp(mlp_input_dim, *[settings.width] * settings.mlp_layers)
