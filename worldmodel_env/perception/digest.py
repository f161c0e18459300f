"""Hashes tensors and setting values by content, so that renaming them keeps the digest."""

import hashlib
import json
from collections.abc import Iterable

from torch import Tensor, nn

type DigestItem = Tensor | bool | int | float | str


def list_tensors(*modules: nn.Module, excluded: Iterable[Tensor | None] = ()) -> list[Tensor]:
    """List the parameters and persistent buffers of `modules` in registration order, except `excluded`."""
    excluded_ids = {id(tensor) for tensor in excluded}
    tensors: list[Tensor] = []
    for module in modules:
        tensors.extend(module.state_dict(keep_vars=True).values())
    return [tensor for tensor in tensors if id(tensor) not in excluded_ids]


def hash_items(items: Iterable[DigestItem]) -> bytes:
    """Return the SHA-256 digest of the values, shapes and order of `items`."""
    digest = hashlib.sha256()
    for item in items:
        if isinstance(item, Tensor):
            array = item.detach().cpu().numpy()
            digest.update(json.dumps([array.dtype.name, array.shape]).encode())
            digest.update(array.tobytes())
        else:
            digest.update(json.dumps([item]).encode())
    return digest.digest()
