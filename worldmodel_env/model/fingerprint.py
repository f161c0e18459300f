"""Identifies the function from frames and proprioception to observations.

An agent transfers between models with equal fingerprints. The env, and the keys that select its
camera and proprioception, are not hashed: they choose the inputs of that function, and the same
camera can have different keys in a dataset and in an env.
"""

import hashlib
from dataclasses import dataclass

from worldmodel_env.model.card import ModelCard
from worldmodel_env.perception import Encoder

FINGERPRINT_LENGTH = 16


@dataclass(frozen=True)
class PinnedFingerprint:
    """A stored fingerprint, which overrides the digest while the observations are unchanged.

    The digest depends on internal names, so it can differ between versions of this package. It is
    therefore never stored, but computed when the model is loaded.
    """

    fingerprint: str
    digest: str


def compute_observation_digest(card: ModelCard, encoder: Encoder) -> str:
    """Hash the settings and tensors that determine an observation, as hexadecimal digits."""
    settings = (card.frame_size, card.proprio_size, float(card.architecture.motion_gain))
    digest = hashlib.sha256(repr(settings).encode())
    digest.update(encoder.compute_digest())
    return digest.hexdigest()[:FINGERPRINT_LENGTH]
