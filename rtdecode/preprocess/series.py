"""The path for region series and thin slabs, whose voxels are used where they lie."""

import numpy as np

from rtdecode.preprocess.geometry import describe, transform
from rtdecode.preprocess.mask import LARGEST_VALUE, has_signal
from rtdecode.preprocess.reading import MAX_LOST_SHARE, Reading
from rtdecode.preprocess.space import Space
from streams.errors import InputError


def locate_voxels(space: Space, shape: tuple[int, ...], affine: np.ndarray) -> np.ndarray:
    """Where the regions' voxels are in a run's volumes, which may have flipped or swapped axes."""
    voxels, expected = space.members[0], np.array(space.shape)
    to_run = np.linalg.solve(affine, space.affine)
    axes = to_run[:3, :3].round()
    if np.abs(to_run[:3, :3] - axes).max() < 1e-3 and np.array_equal(axes @ axes.T, np.eye(3)):
        to_run[:3, :3] = axes
        to_run[:3, 3] = np.maximum(-axes, 0) @ (expected - 1)
        voxels, expected = transform(to_run, voxels).astype(np.intp), np.abs(axes) @ expected
    if not np.array_equal(expected, shape):
        raise InputError(
            f"The volumes are {describe(shape)}, but the model uses the voxels of "
            f"{describe(space.shape)} volumes as they lie. Every run needs that same grid."
        )
    return np.ravel_multi_index(tuple(voxels), shape, order="F")


class SeriesReducer:
    """A voxel that is NaN or zero keeps its last value, for good if it is so in the reference."""

    def __init__(self, space: Space | None, reference: np.ndarray, affine: np.ndarray) -> None:
        flat = reference.ravel(order="F")
        if space is None:
            self._voxels = np.flatnonzero(has_signal(flat))
            self._regions, self._levels = np.empty(0, dtype=np.intp), np.empty(0)
        else:
            voxels = locate_voxels(space, reference.shape, affine)
            present = has_signal(flat[voxels])
            self._voxels, self._regions = voxels[present], space.members[1][present]
            self._levels = space.levels
        self._sizes = np.bincount(self._regions, minlength=len(self._levels))
        self._one_each = space is not None and bool((self._sizes == 1).all())
        self._last = flat[self._voxels].astype(np.float64)
        self.missing = self._sizes == 0

    def read(self, volume: np.ndarray) -> Reading | None:
        values = volume.ravel(order="F").take(self._voxels).astype(np.float64)
        if np.count_nonzero(values) < len(values) or not np.abs(values).max() < LARGEST_VALUE:
            present = has_signal(values)
            if np.count_nonzero(~present) > MAX_LOST_SHARE * len(values):
                return None
            values = np.where(present, values, self._last)
        self._last = values
        if self._one_each:
            return Reading(values.copy(), values, None)
        sums = np.bincount(self._regions, values[: len(self._regions)], len(self._levels))
        means = np.divide(sums, self._sizes, out=self._levels.copy(), where=~self.missing)
        return Reading(means, values, None)
