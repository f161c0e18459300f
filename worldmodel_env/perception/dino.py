"""Frozen DINOv2 features. The weights come from the Hugging Face Hub and are not stored in models."""

import functools

import torch
from torch import Tensor, nn
from torch.nn import functional

from worldmodel_env.errors import require_dependency
from worldmodel_env.library_defaults import disable_hub_telemetry
from worldmodel_env.random_state import preserve_global_rng_state

DINO_REPOSITORY = "facebook/dinov2-small"
NUM_DINO_BLOCKS = 12
DINO_DIM = 384
DINO_PATCH_SIZE = 14
DINO_BATCH_SIZE = 2
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


@torch.no_grad()
def compute_dino_features(frames: Tensor, grid_size: int, num_blocks: int) -> Tensor:
    """Compute the layer-normalized patch tokens of DINOv2.

    Args:
        frames: uint8, shape (batch, height, width, 3).
        grid_size: Number of patches per side. The frames are resized to match.
        num_blocks: Number of transformer blocks to run.

    Returns:
        Shape (batch, grid_size * grid_size, 384).
    """
    mean = torch.tensor(IMAGENET_MEAN, device=frames.device)
    std = torch.tensor(IMAGENET_STD, device=frames.device)
    images = ((frames / 255 - mean) / std).permute(0, 3, 1, 2)
    backbone = _load_backbone(num_blocks, frames.device)
    patch_tokens = []
    for batch in images.split(DINO_BATCH_SIZE):
        resized = functional.interpolate(batch, size=grid_size * DINO_PATCH_SIZE, mode="bilinear")
        patch_tokens.append(backbone(resized).last_hidden_state[:, 1:])  # Token 0 is the class token.
    return torch.cat(patch_tokens)


@functools.cache
@preserve_global_rng_state()
def _load_backbone(num_blocks: int, device: torch.device) -> nn.Module:
    disable_hub_telemetry()
    with require_dependency("Computing DINO features", "pip install transformers"):
        from transformers import Dinov2Model
    backbone = Dinov2Model.from_pretrained(DINO_REPOSITORY, use_safetensors=True)
    if num_blocks < NUM_DINO_BLOCKS:
        backbone.encoder.layer = backbone.encoder.layer[:num_blocks]
        # The pretrained affine parameters fit the output of the last block only.
        backbone.layernorm = nn.LayerNorm(DINO_DIM, elementwise_affine=False)
    return backbone.to(device).eval()
