"""Reconstruction metrics of a decoded image."""

import numpy as np

from worldmodel_env.errors import require_dependency

with require_dependency("SSIM", "pip install scikit-image"):
    from skimage.metrics import structural_similarity

MIN_MSE = 1e-10
"""Limits the PSNR of identical images to 100 dB."""


def compute_image_scores(target: np.ndarray, prediction: np.ndarray) -> dict[str, float]:
    """Compare a decoded image with a recorded frame.

    Args:
        target: uint8, shape (height, width, 3).
        prediction: uint8, with the same shape.

    Returns:
        "decoder_mse" for colors in [0, 1], "psnr" in dB, and "ssim".
    """
    mse = float(np.square((target.astype(float) - prediction) / 255).mean())
    return {
        "decoder_mse": mse,
        "psnr": float(-10 * np.log10(max(mse, MIN_MSE))),
        "ssim": float(structural_similarity(target, prediction, channel_axis=-1)),
    }
