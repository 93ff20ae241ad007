"""Grids and 4×4 transforms. Points are columns, so a set of them has shape [3, N]."""

import math

import numpy as np
from numpy.typing import ArrayLike

from streams.errors import InputError
from streams.nifti import MAX_VOXELS

MIN_SLICES = 8
MIN_MATRIX = 16
MAX_VOXEL_MM = 8.0


def describe(shape: tuple[int, ...]) -> str:
    return "×".join(map(str, shape))


def checked_shape(volume: np.ndarray) -> tuple[int, ...]:
    if volume.ndim != 3 or not 0 < volume.size <= MAX_VOXELS or volume.dtype.kind not in "iuf":
        raise InputError(
            f"A volume must be a 3-D array of up to {MAX_VOXELS:,} real numbers, not "
            f"{describe(volume.shape)} of {volume.dtype}. Give region series the shape N×1×1."
        )
    return volume.shape


def checked_affine(affine: ArrayLike) -> np.ndarray:
    matrix = np.array(affine, dtype=np.float64)
    if matrix.shape == (4, 4) and (np.abs(matrix) < 1e6).all():
        matrix[3] = 0, 0, 0, 1
        if np.linalg.svd(matrix[:3, :3], compute_uv=False)[-1] > 1e-6:
            return matrix
    raise InputError("The affine must be a finite, invertible 4×4 matrix from voxels to mm.")


def voxel_sizes(affine: np.ndarray) -> np.ndarray:
    return np.linalg.norm(affine[:3, :3], axis=0)


def can_realign(shape: tuple[int, ...], affine: np.ndarray) -> bool:
    """False for thin slabs, and for region series stored as a small or coarse image."""
    thinnest, middle, _ = sorted(shape)
    return bool(
        thinnest >= MIN_SLICES
        and middle >= MIN_MATRIX
        and voxel_sizes(affine).min() <= MAX_VOXEL_MM
    )


def transform(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    return np.einsum("ij,jn->in", matrix[:3, :3], points) + matrix[:3, 3:]


def translation(shift: ArrayLike) -> np.ndarray:
    matrix = np.eye(4)
    matrix[:3, 3] = shift
    return matrix


def rigid(motion: ArrayLike, centre: ArrayLike = (0, 0, 0)) -> np.ndarray:
    """Turns about z, y and x through `centre`, then shifts. `motion` is x, y, z in mm, then in °.

    >>> transform(rigid([1, 0, 0, 0, 0, 90]), np.array([[1.0], [0], [0]])).round().ravel()
    array([1., 1., 0.])
    """
    x, y, z, *turns = np.asarray(motion, dtype=np.float64).tolist()
    sx, sy, sz = (math.sin(math.radians(turn)) for turn in turns)
    cx, cy, cz = (math.cos(math.radians(turn)) for turn in turns)
    matrix = np.array(
        [
            [cy * cz, -cy * sz, sy, x],
            [cx * sz + sx * sy * cz, cx * cz - sx * sy * sz, -sx * cy, y],
            [sx * sz - cx * sy * cz, sx * cz + cx * sy * sz, cx * cy, z],
            [0, 0, 0, 1],
        ]
    )
    matrix[:3, 3] += centre - matrix[:3, :3] @ centre
    return matrix


def motion_of(matrix: np.ndarray, centre: np.ndarray) -> list[float]:
    """The inverse of `rigid`."""
    turns = (
        math.atan2(-matrix[1, 2], matrix[2, 2]),
        math.atan2(matrix[0, 2], math.hypot(matrix[0, 0], matrix[0, 1])),
        math.atan2(-matrix[0, 1], matrix[0, 0]),
    )
    shift = matrix[:3, :3] @ centre + matrix[:3, 3] - centre
    return [*shift.tolist(), *map(math.degrees, turns)]
