"""LPIPS (Zhang et al., 2018) with VGG-16.

Only the weights come from the `lpips` package. Its network needs torchvision, which pins the version of torch.
"""

import functools
from importlib.metadata import distribution

import safetensors.torch
import torch
from torch import Tensor
from torch.nn import functional

from worldmodel_env.errors import require_dependency
from worldmodel_env.perception import IMAGENET_MEAN, IMAGENET_STD

VGG_BLOCKS = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))
"""Layer indices of the convolutions in each block."""


def compute_lpips(target: Tensor, prediction: Tensor) -> float:
    """Return the perceptual distance between two images.

    Args:
        target: uint8, shape (height, width, 3).
        prediction: uint8, with the same shape.
    """
    weights = _load_weights()
    images = torch.stack([target, prediction]) / 255
    features = ((images - torch.tensor(IMAGENET_MEAN)) / torch.tensor(IMAGENET_STD)).movedim(-1, 1)
    distance = 0.0
    for block_index, layer_indices in enumerate(VGG_BLOCKS):
        for layer_index in layer_indices:
            kernel = weights[f"features.{layer_index}.weight"]
            bias = weights[f"features.{layer_index}.bias"]
            features = functional.conv2d(features, kernel, bias, padding=1).relu()
        squared_differences = functional.normalize(features, dim=1).diff(dim=0).square()
        channel_weights = weights[f"lin{block_index}.model.1.weight"]
        distance += float(functional.conv2d(squared_differences, channel_weights).mean())
        features = functional.max_pool2d(features, 2)
    return distance


@functools.cache
def _load_weights() -> dict[str, Tensor]:
    with require_dependency("LPIPS", "pip install huggingface_hub && pip install --no-deps lpips==0.1.4"):
        from huggingface_hub import hf_hub_download

        linear_weights_path = distribution("lpips").locate_file("lpips/weights/v0.1/vgg.pth")
    vgg_weights = safetensors.torch.load_file(hf_hub_download("timm/vgg16.tv_in1k", "model.safetensors"))
    linear_weights = torch.load(str(linear_weights_path), "cpu", weights_only=True)
    return vgg_weights | linear_weights
