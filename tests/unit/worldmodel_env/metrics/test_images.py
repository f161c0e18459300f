import numpy as np
import pytest
from skimage.metrics import peak_signal_noise_ratio

from worldmodel_env.metrics.images import compute_image_scores

DARK_IMAGE = np.full((8, 8, 3), 51, np.uint8)
LIGHT_IMAGE = np.full((8, 8, 3), 102, np.uint8)


def test_scores_of_uniform_images_match_closed_form():
    expected = {
        "decoder_mse": 0.2**2,
        "psnr": peak_signal_noise_ratio(DARK_IMAGE, LIGHT_IMAGE),
        "ssim": 0.1601 / 0.2001,  # Only the luminance term differs from 1.
    }
    assert compute_image_scores(DARK_IMAGE, LIGHT_IMAGE) == pytest.approx(expected)


def test_psnr_of_identical_images_is_finite():
    assert compute_image_scores(DARK_IMAGE, DARK_IMAGE)["psnr"] == pytest.approx(100)
