"""Format-1 names of the dynamics' settings and tensors, and of the tensors of shared layers."""

import re
from typing import Any

from worldmodel_env.checkpoints.format1.keys import rename_keys

_SHARED_LAYER_RENAMES = [
    # MultiHeadAttention, as a member of SpaceTimeLayer or of AttentionLayer.
    (r"^((?:dynamics|encoder)\..*\.(?:attentions\.\w+|attend))\.query\.", r"\1.query_projection."),
    (r"^((?:dynamics|encoder)\..*\.(?:attentions\.\w+|attend))\.key_value\.", r"\1.key_value_projection."),
    (r"^((?:dynamics|encoder)\..*\.(?:attentions\.\w+|attend))\.merge\.", r"\1.attention_output."),
    (r"^(dynamics\..*)\.attend\.", r"\1.attention."),
    (r"^(dynamics\..*|encoder\..*predictor)\.feed\.", r"\1.feed_forward."),
]
_MODULE_NAMES = {
    "enter": "input_projection",
    "leave": "output_projection",
    "identity": "slot_embedding",
    "act": "action_projection",
    # COMPAS
    "scene": "scene_projection",
    "contacts.project": "contact_features.projection",
    "contacts.reach": "contact_features.squared_radius",
    # Graph network
    "gather": "message_projection",
    "edge": "edge_mlp",
    "node": "node_mlp",
    # SlotPi
    "force": "force_projection",
    "physics.momentum": "hamiltonian.momentum_encoder",
    "physics.coordinates": "hamiltonian.coordinate_encoder",
    "physics.interaction": "hamiltonian.energy_encoder",
    "physics.join": "hamiltonian.phase_projection",
    "physics.level": "hamiltonian.energy_head",
}
_COMPAS_BLOCK_NAMES = {
    "project": "qkv_projection",
    "project_action": "action_key_value_projection",
    "lag_bias": "relative_position_bias",
    "merge": "attention_output",
}
TENSOR_RENAMES: list[tuple[str, str]] = [
    *_SHARED_LAYER_RENAMES,
    *((rf"^dynamics\.{re.escape(old)}\b", f"dynamics.{new}") for old, new in _MODULE_NAMES.items()),
    *((rf"^(dynamics\.blocks\.\d+)\.{old}\b", rf"\1.{new}") for old, new in _COMPAS_BLOCK_NAMES.items()),
]
"""(pattern, replacement) pairs, applied in order to each tensor name."""
SETTING_NAMES = {
    "layers": "num_layers",
    "heads": "num_heads",
    "hidden": "feed_forward_width",
    "contacts": "num_contact_units",
    "motion": "motion_gain",
    "last_action": "uses_previous_action",
    "identity": "uses_slot_embedding",
    "residual": "is_residual",
}


def convert_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """Convert the "architecture.dynamics" object. Only two architectures have renamed keys."""
    if settings["kind"] in ("compas", "transformer"):
        return rename_keys(settings, SETTING_NAMES)
    return settings
