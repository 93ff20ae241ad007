"""Turns an image so that it is shown the usual way up."""

import numpy as np
from nibabel.affines import voxel_sizes
from nibabel.orientations import apply_orientation, io_orientation
from numpy.typing import ArrayLike


def upright(data: np.ndarray, affine: ArrayLike | None) -> tuple[np.ndarray, np.ndarray]:
    """A view whose axes run to the right, front and top, and its voxel sizes."""
    matrix = np.eye(4) if affine is None else np.asarray(affine, float)
    with np.errstate(all="ignore"):
        sizes = voxel_sizes(matrix)
    # Only a run's first volume has had its affine checked.
    if not (np.isfinite(sizes).all() and np.isfinite(turn := io_orientation(matrix)).all()):
        return data, np.ones(3)
    return apply_orientation(data, turn), sizes[np.argsort(turn[:, 0])]
