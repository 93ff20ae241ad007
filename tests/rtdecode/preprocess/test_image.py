import numpy as np
import pytest
from scipy import ndimage

from rtdecode.preprocess.geometry import motion_of, rigid, transform, translation
from rtdecode.preprocess.image import FWHM_PER_SIGMA, Image


def test_sampling_matches_scipys_quadratic_spline():
    rng = np.random.default_rng(0)
    voxels, points = rng.random((9, 11, 7)), rng.uniform(0, [[8], [10], [6]], (3, 200))
    affine = rigid([3, 1, -2, 10, 20, 30]) @ np.diag([2, -3, 4, 1])
    values, inset = Image(voxels, affine).sample(np.eye(4), transform(affine, points))
    expected = ndimage.map_coordinates(voxels, points, order=2, prefilter=False, mode="nearest")
    np.testing.assert_allclose(values, expected, atol=1e-6)
    np.testing.assert_allclose(inset, np.minimum(points, [[8], [10], [6]] - points).min(axis=0))


@pytest.mark.parametrize("shift", [0, 0.7, 1.5])
@pytest.mark.parametrize("fwhm", [6, 10])
def test_smoothing_has_the_same_width_on_every_axis_and_between_voxels(fwhm, shift):
    voxels, affine = np.zeros((21, 21, 21)), np.diag([2, 3, 4, 1])
    voxels[10, 10, 10] = 1
    points = transform(affine, np.indices(voxels.shape).reshape(3, -1))
    values, _ = Image(voxels, affine).smoothed(fwhm).sample(translation([shift] * 3), points)
    widths = FWHM_PER_SIGMA * np.sqrt(np.diag(np.cov(points, aweights=values, ddof=0)))
    assert values.sum() == pytest.approx(1)
    np.testing.assert_allclose(widths, fwhm, rtol=0.01)


def test_the_edges_do_not_darken():
    image = Image(np.full((5, 4, 3), 7.0), np.eye(4)).smoothed(12)
    values, _ = image.sample(np.eye(4), np.array([[0, -1e9, 1e30]] * 3))
    np.testing.assert_allclose(values, 7, rtol=1e-5)


def test_motion_parameters_survive_a_round_trip():
    motion, centre = [1, -2, 3, 20, -30, 40], np.array([5, 60, -7])
    np.testing.assert_allclose(motion_of(rigid(motion, centre), centre), motion)
