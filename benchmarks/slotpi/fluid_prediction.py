"""Compares SlotPi with a Fourier neural operator (FNO) and a U-Net on Kolmogorov flows."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

import torch
from torch import Tensor, nn

from benchmarks.slotpi.navier_stokes import FIELD_SIZE, FRAME_INTERVAL
from benchmarks.slotpi.study import Study
from benchmarks.tables import Scores
from worldmodel_env.errors import require_dependency
from worldmodel_env.fields import FieldModel, rollout, train_on_fields

NUM_CHANNELS = 2
NUM_CONTEXT_FRAMES = 2
NUM_EARLY_STEPS = 10
CORRELATION_THRESHOLD = 0.8
MOTION_GAIN = 5
"""Scale of the frame difference in a baseline's input. SlotPi uses the same."""
RESIDUAL_SCALE = 0.1


class ResidualPredictor(nn.Module):
    """Predicts the change of a field from its last frame and the difference between its last two frames.

    Args:
        network: Maps shape (batch, 2 * channels, height, width) to (batch, channels, height, width).
    """

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, fields: Tensor) -> Tensor:
        """Map `fields` of shape (batch, 2, channels, height, width) to the next frame."""
        previous, current = fields.unbind(1)
        inputs = torch.cat([current, MOTION_GAIN * (current - previous)], 1)
        return current + RESIDUAL_SCALE * self.network(inputs)


def _build_slotpi() -> nn.Module:
    return FieldModel((NUM_CHANNELS, FIELD_SIZE, FIELD_SIZE), periodic=True)


def _build_fno() -> nn.Module:
    with require_dependency("The FNO baseline", "pip install neuraloperator"):
        from neuralop.models import FNO

    num_modes = (24, 24)
    return ResidualPredictor(FNO(num_modes, NUM_CONTEXT_FRAMES * NUM_CHANNELS, NUM_CHANNELS, hidden_channels=20))


def _build_unet() -> nn.Module:
    with require_dependency("The U-Net baseline", "pip install --no-deps dynamic-network-architectures"):
        from dynamic_network_architectures.architectures.unet import PlainConvUNet

    network = PlainConvUNet(
        input_channels=NUM_CONTEXT_FRAMES * NUM_CHANNELS,
        n_stages=5,
        features_per_stage=(16, 24, 32, 48, 64),
        conv_op=nn.Conv2d,
        kernel_sizes=3,
        strides=(1, 2, 2, 2, 2),
        n_conv_per_stage=2,
        num_classes=NUM_CHANNELS,
        n_conv_per_stage_decoder=2,
        conv_bias=True,
        norm_op=partial(nn.GroupNorm, 1),
        nonlin=nn.GELU,
    )
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d):
            layer.padding_mode = "circular"
    return ResidualPredictor(network)


MODEL_BUILDERS = {"slotpi": _build_slotpi, "fno": _build_fno, "unet": _build_unet}


def compute_flow_scores(prediction: Tensor, target: Tensor) -> Scores:
    """Compare predicted and simulated velocity fields.

    Args:
        prediction: Shape (flows, steps, channels, height, width).
        target: The same shape.

    Returns:
        "rmse", "mae", the "early_rmse" of the first NUM_EARLY_STEPS steps, and "correlated": the seconds until the
        mean Pearson correlation first falls below CORRELATION_THRESHOLD.
    """
    correlations = nn.functional.cosine_similarity(_center_frames(prediction), _center_frames(target), dim=2)
    is_correlated = correlations.mean(0) >= CORRELATION_THRESHOLD
    num_correlated_steps = int(is_correlated.long().cumprod(0).sum())
    errors = prediction - target
    return {
        "early_rmse": float(errors[:, :NUM_EARLY_STEPS].square().mean().sqrt()),
        "rmse": float(errors.square().mean().sqrt()),
        "mae": float(errors.abs().mean()),
        "correlated": FRAME_INTERVAL * num_correlated_steps,
    }


def _center_frames(fields: Tensor) -> Tensor:
    """Flatten each frame, and subtract its mean."""
    values = fields.flatten(2)
    return values - values.mean(2, keepdim=True)


@dataclass(frozen=True)
class FluidPrediction:
    """Trains a model on flows, and scores its rollouts over the whole test flows."""

    architecture: Literal["persistence", "fno", "unet", "slotpi"]
    """The persistence baseline repeats the last context frame, and needs no training."""
    num_steps: int
    """Number of gradient steps."""
    learning_rate: float = 4e-3
    batch_size: int = 2
    device: str = "cpu"

    def __call__(self, study: Study, seed: int) -> Scores:
        test_flows = study.load_flows("test").to(self.device)
        context, target = test_flows.tensor_split([NUM_CONTEXT_FRAMES], 1)
        if self.architecture == "persistence":
            return compute_flow_scores(context[:, -1:].expand_as(target), target)
        model = MODEL_BUILDERS[self.architecture]().to(self.device)
        train_flows = study.load_flows("train").to(self.device)
        train_on_fields(
            model,
            train_flows,
            self.num_steps,
            NUM_CONTEXT_FRAMES,
            batch_size=self.batch_size,
            learning_rate=self.learning_rate,
        )
        return compute_flow_scores(rollout(model, context, target.shape[1]), target)
