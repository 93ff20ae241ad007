"""Affines. Each maps [column, row, slice] to millimetres right, anterior and superior."""

import math
from collections.abc import Sequence

import numpy as np

from streams.scanner.elements import Elements
from streams.scanner.parts import Unsupported, check_shape
from streams.scanner.tags import Tag

# How far a slice may lie from an even stack, as a share of the spacing. Headers round positions.
UNEVENNESS = 0.1


def position(header: Elements) -> tuple[float, float, float]:
    stated = header.decimals(Tag.POSITION)
    if len(stated) != 3:
        raise Unsupported("DICOM with no image position")
    return -stated[0], -stated[1], stated[2]


def slice_affine(header: Elements) -> np.ndarray:
    """The affine of one DICOM slice. Its third axis is the normal times the spacing."""
    cosines, spacing = header.decimals(Tag.ORIENTATION), header.decimals(Tag.PIXEL_SPACING)
    if len(cosines) != 6 or len(spacing) != 2 or min(spacing) <= 0:
        raise Unsupported("DICOM with no image orientation or pixel spacing")
    a, b, c, d, e, f = cosines
    normal = (b * f - c * e, c * d - a * f, a * e - b * d)
    if abs(math.hypot(*normal) - 1) > 0.1:
        raise Unsupported("DICOM with an impossible image orientation")
    down, across = spacing
    through = abs(header.decimal(Tag.SLICE_SPACING) or header.decimal(Tag.SLICE_THICKNESS) or 1)
    x, y, z = position(header)
    return np.array(
        [
            [-a * across, -d * down, -normal[0] * through, x],
            [-b * across, -e * down, -normal[1] * through, y],
            [c * across, f * down, normal[2] * through, z],
            [0, 0, 0, 1],
        ]
    )


def stack(affine: np.ndarray, positions: Sequence | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The order of parallel slices along `affine`'s normal, and the affine of that stack."""
    positions = np.asarray(positions)
    order = np.argsort(positions @ affine[:3, 2])
    positions = positions[order]
    stacked = affine.copy()
    stacked[:3, 3] = positions[0]
    if len(order) > 1:
        step = stacked[:3, 2] = (positions[-1] - positions[0]) / (len(order) - 1)
        error = np.abs(positions[1:] - positions[:-1] - step).max()
        if not error < UNEVENNESS * math.hypot(*step):
            raise Unsupported("slices that are not evenly spaced")
    return order, stacked


def untile(image: np.ndarray, slices: int, down: int, across: int) -> tuple[np.ndarray, int]:
    """A grid's tiles as [slice, row, column], and how many padding pixels follow the last tile."""
    rows, columns = image.shape[0] // down, image.shape[1] // across
    if image.shape != (rows * down, columns * across):
        raise Unsupported("a mosaic or grid whose size does not fit its number of slices")
    check_shape(columns, rows, slices)
    tiles = image.reshape(down, rows, across, columns).swapaxes(1, 2).reshape(-1, rows, columns)
    last_row, last_column = divmod(slices - 1, across)
    padding = (down - 1 - last_row) * rows * image.shape[1] + (across - 1 - last_column) * columns
    return tiles[:slices], padding
