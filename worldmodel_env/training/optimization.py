"""The optimization loop that every training stage uses, and its sources of randomness."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import torch
from torch import Tensor, nn
from torch.optim.lr_scheduler import LambdaLR
from tqdm.auto import trange

from worldmodel_env.errors import DivergenceError
from worldmodel_env.training import distributed, logger

ADAM_BETAS = (0.9, 0.98)
MAX_GRADIENT_NORM = 1.0
WARMUP_DIVISOR = 20
"""The linear learning-rate warmup is scaled to reach the peak after 1/20 of the steps."""
LOSS_SMOOTHING = 0.98
"""Decay of the exponential moving average of the reported loss."""
MAX_LOGGED_POINTS = 100


@contextmanager
def fork_seeded_rng(seed: int) -> Iterator[None]:
    """Seed torch's CPU generator, the only one that training samples from, and restore its state afterward."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def sample_noise_indices(batch: Tensor) -> Tensor:
    """Sample a noise index for `WorldModel.step` per row of `batch`: int64, shape (batch,), on the same device."""
    return torch.randint(2**31, (len(batch),)).to(batch.device)


def run_optimization(
    label: str,
    module: nn.Module,
    compute_loss: Callable[[], Tensor],
    num_steps: int,
    learning_rate: float,
    weight_decay: float = 0.0,
) -> float:
    """Minimize a loss with AdamW, gradient clipping, and linear warmup and decay of the learning rate.

    Args:
        label: The name of what is trained, for the progress bar, the logged curve and errors.
        module: Holds the parameters to train. It is frozen afterward, so later stages compute no gradients for it.
        compute_loss: Samples a batch and returns its scalar loss.
        num_steps: Number of gradient steps.
        learning_rate: The peak learning rate.
        weight_decay: AdamW's weight decay.

    Returns:
        The final moving average of the loss, or NaN if `num_steps` is 0.

    Raises:
        DivergenceError: The loss or its gradient is not finite.
    """
    module.requires_grad_(True)
    has_complex_parameters = any(parameter.is_complex() for parameter in module.parameters())
    optimizer = torch.optim.AdamW(
        module.parameters(),
        learning_rate,
        betas=ADAM_BETAS,
        weight_decay=weight_decay,
        fused=not has_complex_parameters,
    )
    scheduler = LambdaLR(optimizer, partial(_compute_learning_rate_factor, num_steps=max(1, num_steps)))
    log_interval = math.ceil(num_steps / MAX_LOGGED_POINTS)
    smoothed_loss = math.nan
    with (
        distributed.fork_rng_per_rank(),
        trange(num_steps, desc=label, mininterval=1, disable=distributed.get_rank() > 0) as progress,
    ):
        for step in progress:
            module.zero_grad()
            loss = compute_loss()
            loss.backward()
            loss_value = distributed.all_reduce_gradients(module, loss)
            gradient_norm = float(nn.utils.clip_grad_norm_(module.parameters(), MAX_GRADIENT_NORM, foreach=True))
            if not math.isfinite(loss_value + gradient_norm):
                raise DivergenceError(
                    f"Training the {label} diverged: the loss is {loss_value} and the gradient norm is "
                    f"{gradient_norm} at step {step}. Lower its learning_rate, now {learning_rate}, in a settings "
                    "file for --preset. Completed stages are cached."
                )
            optimizer.step()
            scheduler.step()

            if step == 0:
                smoothed_loss = loss_value
            else:
                smoothed_loss = LOSS_SMOOTHING * smoothed_loss + (1 - LOSS_SMOOTHING) * loss_value
            progress.set_postfix_str(f"loss {smoothed_loss:.4f}", refresh=False)
            if step % log_interval == 0:
                logger.log_scalar(f"loss/{label}", smoothed_loss, step)
    module.requires_grad_(False)
    module.zero_grad()
    return smoothed_loss


def _compute_learning_rate_factor(step: int, num_steps: int) -> float:
    warmup_factor = WARMUP_DIVISOR * (step + 1) / num_steps
    decay_factor = 1 - step / num_steps
    return min(warmup_factor, decay_factor)
