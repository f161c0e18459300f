"""The default dynamics: a streaming form of COMPAS, with parallel action, relation and temporal attention.

Time enters only as a relative position bias, and each layer has its own sliding window, so a
key-value cache is exact. `step` uses that cache. `predict_sequence` computes the same function
with attention masks, as the paper does.
"""

from typing import Literal, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from worldmodel_env.dynamics.interface import Dynamics, Memory, Sizes
from worldmodel_env.errors import UserError
from worldmodel_env.networks import compute_window_bias
from worldmodel_env.validation import Dimension, DimensionOrZero, NonNegativeFloat, validated_dataclass

CONTACT_DIM = 3
"""Number of values in the offset, and in the output, of one contact unit."""
GATE_GAIN = 4
"""Scale of the logit of the output gate."""


@validated_dataclass
class CompasSettings:
    """The default dynamics: COMPAS with a key-value cache and a projection of the whole scene."""

    width: Dimension = 48
    """Number of channels in a token."""
    num_layers: Dimension = 2
    """Number of transformer blocks."""
    num_heads: Dimension = 2
    """Number of heads in each of the three attention branches."""
    head_dim: Dimension = 8
    """Number of channels in each attention head."""
    feed_forward_width: Dimension = 96
    """Number of hidden units in each feed-forward sublayer."""
    window: Dimension = 4
    """Number of time steps that each block attends to, including the current step."""
    num_contact_units: DimensionOrZero = 48
    """Number of radial gates that activate when two learned points are close. 0 omits them."""
    motion_gain: NonNegativeFloat = 0.0
    """Scale of the slot velocity input, which attention is slow to infer. 0 omits it."""
    uses_previous_action: bool = False
    """Add the previous action to the input, for actions whose effect is delayed by one step."""
    kind: Literal["compas"] = "compas"
    """Selects this architecture."""

    def __post_init__(self) -> None:
        if self.uses_previous_action and self.window < 2:
            raise UserError(f"window must be 2 or more when uses_previous_action is true, got {self.window}.")

    @classmethod
    def get_named_variants(cls) -> dict[str, Self]:
        """Return no variants: `--dynamics compas` depends on the preset, which tunes these settings."""
        return {}

    def build(self, sizes: Sizes) -> Compas:
        """Build an untrained model for inputs of `sizes`."""
        return Compas(sizes, self)


class Compas(Dynamics):
    """Streaming COMPAS.

    The memory holds the previous slots, the past actions, an additive padding mask, and one
    key-value cache for each block. Time axes are ordered newest first. All but the slots are
    stored with the batch axis last, and are exposed as batch-first views.
    """

    is_traceable = True

    def __init__(self, sizes: Sizes, settings: CompasSettings) -> None:
        super().__init__(sizes)
        self.settings = settings
        width = settings.width
        # A slot always holds the same object, so each slot has separate input and output weights.
        input_weight_std = (3 * sizes.dim) ** -0.5
        self.input_projection = nn.Parameter(torch.randn(sizes.slots, sizes.dim, width) * input_weight_std)
        self.slot_embedding = nn.Parameter(0.1 * torch.randn(sizes.slots, 1, width))
        scene_dim = sizes.slots * sizes.dim + sizes.action
        if settings.motion_gain:
            scene_dim += sizes.slots * sizes.dim
        if settings.uses_previous_action:
            scene_dim += sizes.action
        num_units = settings.num_contact_units
        self.contact_features = ContactFeatures(scene_dim, num_units) if num_units else None
        self.scene_projection = nn.Linear(scene_dim + CONTACT_DIM * num_units, sizes.slots * width, bias=False)
        self.blocks = nn.ModuleList(CompasBlock(settings, sizes.action) for _ in range(settings.num_layers))
        # The extra output is the logit of the gate.
        self.output_projection = nn.Parameter(torch.zeros(sizes.slots, width, sizes.dim + 1))

    def blank(self, slots: Tensor) -> Memory:
        """Return the initial memory for `slots`, with zeroed key-value caches and every past step masked."""
        settings = self.settings
        batch_size = len(slots)
        num_past_steps = settings.window - 1
        past_actions = slots.new_zeros(num_past_steps, self.sizes.action, batch_size)
        padding_mask = slots.new_full((num_past_steps, batch_size), -torch.inf)
        cache = slots.new_zeros(num_past_steps, 2, settings.num_heads, settings.head_dim, self.sizes.slots, batch_size)
        return _pack_memory(slots, [past_actions, padding_mask, *[cache] * settings.num_layers])

    def step(self, slots: Tensor, action: Tensor, memory: Memory) -> tuple[Tensor, Memory]:
        """Predict the next slots from the key-value caches, with the shapes of `Dynamics.step`."""
        previous_slots = memory[0]
        # A slice, not an index, because there is no past action if the window is 1.
        previous_action = memory[1][:, :1].flatten(1)
        past_actions, padding_mask, *caches = (tensor.movedim(0, -1) for tensor in memory[1:])
        actions = torch.cat([action.T[None], past_actions])
        padding_mask = functional.pad(padding_mask, (0, 0, 1, 0))
        tokens = self._embed_inputs(slots, action, previous_slots, previous_action).flatten(0, 1)
        history = [actions[:-1], padding_mask[:-1]]
        for block, cache in zip(self.blocks, caches, strict=True):
            tokens, next_cache = block.step(tokens, actions, cache, padding_mask)  # type: ignore[operator]
            history.append(next_cache)
        next_slots = self._apply_gated_update(slots, tokens.unflatten(0, (-1, len(slots))))
        return next_slots, _pack_memory(slots, history)

    def predict_sequence(self, slots: Tensor, actions: Tensor) -> Tensor:
        """Predict every step of a sequence in parallel, with teacher forcing and without a cache.

        Args:
            slots: Shape (batch, time, slots, dim), starting at the first frame of an episode.
            actions: Encoded actions, shape (batch, time, action).

        Returns:
            The slots that follow each step, shape (batch, time, slots, dim).
        """
        previous_slots = torch.cat([slots[:, :1], slots[:, :-1]], 1)
        previous_actions = functional.pad(actions[:, :-1], (0, 0, 1, 0))
        flat_slots = slots.flatten(0, 1)
        tokens = self._embed_inputs(
            flat_slots, actions.flatten(0, 1), previous_slots.flatten(0, 1), previous_actions.flatten(0, 1)
        )
        tokens = tokens.transpose(0, 1).unflatten(0, slots.shape[:2])
        for block in self.blocks:
            tokens = block(tokens, actions)
        return self._apply_gated_update(flat_slots, tokens.flatten(0, 1).transpose(0, 1)).view_as(slots)

    def _embed_inputs(self, slots: Tensor, action: Tensor, previous_slots: Tensor, previous_action: Tensor) -> Tensor:
        """Return tokens of shape (slots, batch, width). Each sees its slot and the whole scene."""
        slot_tokens = torch.baddbmm(self.slot_embedding, slots.transpose(0, 1), self.input_projection)
        motion_gain = self.settings.motion_gain
        velocities = [motion_gain * (slots - previous_slots).flatten(1)] if motion_gain else []
        actions = [action, previous_action] if self.settings.uses_previous_action else [action]
        scene = torch.cat([slots.flatten(1), *velocities, *actions], 1)
        if self.contact_features is not None:
            scene = torch.cat([scene, self.contact_features(scene)], 1)
        scene_tokens = self.scene_projection(scene).unflatten(1, (self.sizes.slots, -1))
        return slot_tokens + scene_tokens.transpose(0, 1)

    def _apply_gated_update(self, slots: Tensor, tokens: Tensor) -> Tensor:
        """Add the change that `tokens`, (slots, batch, width), predict to `slots`.

        The gate lets an object that nothing touches stay at rest without drift.
        """
        output = (tokens @ self.output_projection).transpose(0, 1)
        change = output[..., :-1]
        gate = (GATE_GAIN * output[..., -1:]).sigmoid()
        return slots + change * gate


class ContactFeatures(nn.Module):
    """Linear features behind radial gates.

    Each unit learns an offset, such as from a fingertip to a block, and is active while that
    offset is short.
    """

    def __init__(self, scene_dim: int, num_units: int) -> None:
        super().__init__()
        self.projection = nn.Linear(scene_dim, 2 * CONTACT_DIM * num_units)
        self.squared_radius = nn.Parameter(torch.full((num_units,), 2.0))

    def forward(self, scene: Tensor) -> Tensor:
        """Map (batch, scene_dim) to (batch, CONTACT_DIM * num_units)."""
        offsets, values = self.projection(scene).view(len(scene), 2, CONTACT_DIM, -1).unbind(1)
        squared_distances = offsets.square().sum(1, keepdim=True)
        gates = (self.squared_radius - squared_distances).sigmoid()
        return (values * gates).flatten(1)


class CompasBlock(nn.Module):
    """A pre-norm transformer block with parallel action, relation and temporal attention."""

    def __init__(self, settings: CompasSettings, action_size: int) -> None:
        super().__init__()
        self.num_heads = settings.num_heads
        self.head_dim = settings.head_dim
        attention_dim = settings.num_heads * settings.head_dim
        self.norm = nn.LayerNorm(settings.width)
        # The three branches' queries, the relation keys and values, and the temporal keys and values.
        self.qkv_projection = nn.Linear(settings.width, 7 * attention_dim)
        # The paper's equations 5 and 6, fused with the key and value projections.
        self.action_key_value_projection = nn.Linear(action_size, 2 * attention_dim)
        # Shape (2, heads, window), for the action and temporal branches. It favors recent steps.
        initial_bias = -torch.arange(settings.window).float().repeat(2, settings.num_heads, 1)
        self.relative_position_bias = nn.Parameter(initial_bias)
        self.attention_output = nn.Linear(3 * attention_dim, settings.width)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(settings.width),
            nn.Linear(settings.width, settings.feed_forward_width),
            nn.SiLU(),
            nn.Linear(settings.feed_forward_width, settings.width),
        )

    def forward(self, tokens: Tensor, actions: Tensor) -> Tensor:
        """Update a whole sequence of tokens with masked attention.

        Args:
            tokens: Shape (batch, time, slots, width).
            actions: Shape (batch, time, action).

        Returns:
            Tokens of the same shape.
        """
        head_shape = (self.num_heads, self.head_dim)
        num_steps = tokens.shape[1]
        # Queries, keys and values have shape (batch, slots or 1, heads, time, head_dim).
        qkv = self.qkv_projection(self.norm(tokens)).unflatten(-1, (7, *head_shape)).permute(3, 0, 2, 4, 1, 5)
        action_query, relation_query, temporal_query, relation_key, relation_value, temporal_key, temporal_value = qkv
        action_key_value = self.action_key_value_projection(actions).unflatten(-1, (2, 1, *head_shape))
        action_key, action_value = action_key_value.permute(2, 0, 3, 4, 1, 5)
        action_mask, temporal_mask = (
            compute_window_bias(bias, num_steps, num_steps) for bias in self.relative_position_bias
        )
        attend = functional.scaled_dot_product_attention
        # Relation attention runs over slots, so it swaps the slot and time axes.
        relation_inputs = [tensor.transpose(1, 3) for tensor in (relation_query, relation_key, relation_value)]
        branches = [
            attend(action_query, action_key, action_value, action_mask),
            attend(*relation_inputs).transpose(1, 3),
            attend(temporal_query, temporal_key, temporal_value, temporal_mask),
        ]
        attended = torch.cat([branch.permute(0, 3, 1, 2, 4).flatten(3) for branch in branches], -1)
        tokens = tokens + self.attention_output(attended)
        return tokens + self.feed_forward(tokens)

    def step(self, tokens: Tensor, actions: Tensor, cache: Tensor, padding_mask: Tensor) -> tuple[Tensor, Tensor]:
        """Update the tokens of one time step. Time axes are ordered newest first.

        Args:
            tokens: Shape (slots * batch, width).
            actions: Shape (window, action, batch).
            cache: Past temporal keys and values, shape (window - 1, 2, heads, head_dim, slots, batch).
            padding_mask: Shape (window, batch): -inf for steps before the episode, and otherwise 0.

        Returns:
            The updated tokens and the next cache.
        """
        head_shape = (self.num_heads, self.head_dim)
        num_slots, batch_size = cache.shape[-2:]
        # Both projections multiply from the left, which leaves the batch axis last.
        qkv = torch.addmm(self.qkv_projection.bias[:, None], self.qkv_projection.weight, self.norm(tokens).T)
        qkv = qkv.view(7, *head_shape, num_slots, batch_size)
        queries, relation_key_value, current_key_value = qkv.split([3, 2, 2])
        action_query, relation_query, temporal_query = queries * self.head_dim**-0.5
        action_projection = self.action_key_value_projection
        action_key_value = action_projection.weight @ actions + action_projection.bias[:, None]
        action_key_value = action_key_value.view(-1, 2, *head_shape, 1, batch_size)
        temporal_key_value = torch.cat([current_key_value[None], cache])
        position_bias = self.relative_position_bias.mT[..., None, None, None]
        action_bias, temporal_bias = position_bias + padding_mask[:, None, None, None]
        branches = [
            _attend_batch_last(action_query, *action_key_value.unbind(1), bias=action_bias),
            _attend_batch_last(relation_query, *relation_key_value.movedim(3, 1)[..., None, :].unbind(0)),
            _attend_batch_last(temporal_query, *temporal_key_value.unbind(1), bias=temporal_bias),
        ]
        attended = torch.stack(branches).view(-1, num_slots * batch_size).T
        tokens = tokens + self.attention_output(attended)
        return tokens + self.feed_forward(tokens), temporal_key_value[:-1]


def _attend_batch_last(query: Tensor, key: Tensor, value: Tensor, *, bias: Tensor | None = None) -> Tensor:
    """Compute attention with elementwise products, which vectorize over the batch axis.

    With so few keys, the overhead of a batched matrix product exceeds its arithmetic.

    Args:
        query: Scaled queries, shape (heads, head_dim, slots, batch).
        key: Shape (keys, heads, head_dim, slots or 1, batch).
        value: The same shape as `key`.
        bias: Added to the logits, shape (keys, heads, 1, 1, batch).
    """
    logits = (key * query).sum(2, keepdim=True)
    if bias is not None:
        logits = logits + bias
    return (logits.softmax(0) * value).sum(0)


def _pack_memory(slots: Tensor, history: list[Tensor]) -> Memory:
    """Return `slots` and batch-first views of the batch-last tensors in `history`."""
    return slots, *(tensor.movedim(-1, 0) for tensor in history)
