"""An image that can be smoothed, and read anywhere in scanner space.

It is read through a quadratic B-spline. That blurs by the same amount between voxels as on them,
which linear interpolation does not, so a moving head keeps its smoothness. The blur counts toward
the smoothing asked for, and smoothing and reslicing become one step.
"""

import math
from functools import lru_cache

import numpy as np

from rtdecode.preprocess import kernels
from rtdecode.preprocess.geometry import voxel_sizes

SPLINE_VARIANCE = 0.25
FWHM_PER_SIGMA = math.sqrt(8 * math.log(2))


@lru_cache(maxsize=64)
def _taps(fwhm_voxels: float) -> np.ndarray:
    """A sampled Gaussian whose variance, with the spline's, is the one asked for."""
    variance = min(fwhm_voxels / FWHM_PER_SIGMA, 100) ** 2 - SPLINE_VARIANCE
    if variance < 1e-3:
        return np.ones(1, dtype=np.float32)
    reach = math.ceil(3 * math.sqrt(variance))
    squares = np.arange(-reach, reach + 1) ** 2
    # Sampling narrows a Gaussian that is about a voxel wide, so search for the width.
    widths = (variance + np.linspace(0, 0.1 * variance + 0.2, 400))[:, None]
    taps = np.exp(-squares / (2 * widths))
    taps /= taps.sum(axis=1, keepdims=True)
    return taps[np.argmin(np.abs((taps * squares).sum(axis=1) - variance))].astype(np.float32)


class Image:
    """`voxels` must be finite."""

    def __init__(self, voxels: np.ndarray, affine: np.ndarray) -> None:
        # One memory layout, so that each kernel compiles once.
        self.voxels = np.require(voxels, np.float32, ["F", "W", "A"])
        self.affine = affine
        self._from_mm = np.linalg.inv(affine)

    def smoothed(self, fwhm_mm: float) -> "Image":
        x, y, z = (_taps(fwhm_mm / size) for size in voxel_sizes(self.affine))
        source = self.voxels.T
        out = np.empty_like(source)
        kernels.blur(source, x, y, z, out)
        return Image(out.T, self.affine)

    def sample(self, matrix: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Values where `matrix` takes points [3, N], in mm, and their insets from the edge.

        An inset is in voxels: 0 in the middle of an outermost voxel, and negative beyond that.
        """
        values, inset = np.empty((2, points.shape[1]))
        points = np.ascontiguousarray(points, dtype=np.float64)
        kernels.sample(self.voxels.T, self._from_mm @ matrix, points, values, inset)
        return values, inset
