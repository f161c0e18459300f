import torch

from worldmodel_env.perception.geometry import compute_geometry, compute_grid_positions


def test_geometry_of_a_rectangle_has_its_centroid_area_and_standard_deviations():
    attention = torch.zeros(8, 8)
    attention[0:2, 4:8] = 1.0
    geometry = compute_geometry(attention.view(1, 64), compute_grid_positions(8))[0]
    expected = torch.tensor([0.5, -0.75, (0.95 * 8 / 64) ** 0.5, 0.25 * 1.25**0.5, 0.125, 0.0])
    torch.testing.assert_close(geometry[:6], expected, atol=1e-3, rtol=0)


def test_only_skew_distinguishes_a_shape_from_its_rotation_by_180_degrees():
    shape = torch.ones(8, 8).tril()
    attention = torch.stack([shape, shape.flip(0, 1)]).flatten(1)
    original, rotated = compute_geometry(attention, compute_grid_positions(8), has_skew=True)
    torch.testing.assert_close(rotated[2:8], original[2:8])
    torch.testing.assert_close(rotated[8:], -original[8:])
    assert original[8:].norm() > 0.1
