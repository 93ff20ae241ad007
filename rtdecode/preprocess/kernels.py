"""The compiled loops. Images are float32 and indexed [z, y, x]. None holds the GIL."""

import numpy as np
from numba import njit

_compiled = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "reassoc"})


@_compiled
def blur(
    image: np.ndarray,
    taps_x: np.ndarray,
    taps_y: np.ndarray,
    taps_z: np.ndarray,
    plane: np.ndarray,
    row: np.ndarray,
    out: np.ndarray,
) -> None:
    """A separable filter that repeats the edges. `plane` and `row` are scratch space."""
    depth, height, width = image.shape
    reach = len(taps_x) // 2
    for z in range(depth):
        for y in range(height):
            for x in range(width):
                plane[y, x] = 0
        for k in range(len(taps_z)):
            tap, source = taps_z[k], min(max(z + k - len(taps_z) // 2, 0), depth - 1)
            for y in range(height):
                for x in range(width):
                    plane[y, x] += tap * image[source, y, x]
        for y in range(height):
            for x in range(width):
                row[x + reach] = 0
                out[z, y, x] = 0
            for k in range(len(taps_y)):
                tap, source = taps_y[k], min(max(y + k - len(taps_y) // 2, 0), height - 1)
                for x in range(width):
                    row[x + reach] += tap * plane[source, x]
            for k in range(reach):
                row[k], row[reach + width + k] = row[reach], row[reach + width - 1]
            for k in range(len(taps_x)):
                tap = taps_x[k]
                for x in range(width):
                    out[z, y, x] += tap * row[x + k]


@_compiled
def _spline(position: float, length: int) -> tuple:
    """The three voxels around a position on one axis, and their quadratic B-spline weights."""
    position = min(position, length - 1.0) if position > 0 else 0.0
    middle = int(position + 0.5)
    off = np.float32(position - middle)
    half = np.float32(0.5)
    low, high = half * (half - off) * (half - off), half * (half + off) * (half + off)
    voxels = np.uintp(max(middle - 1, 0)), np.uintp(middle), np.uintp(min(middle + 1, length - 1))
    return voxels, (low, np.float32(1) - low - high, high)


@_compiled
def sample(
    image: np.ndarray, m: np.ndarray, points: np.ndarray, values: np.ndarray, inset: np.ndarray
) -> None:
    """The image at `m` times each point, and how many voxels inside the outermost ones that is."""
    depth, height, width = image.shape
    for n in range(points.shape[1]):
        a, b, c = points[0, n], points[1, n], points[2, n]
        x = m[0, 0] * a + m[0, 1] * b + m[0, 2] * c + m[0, 3]
        y = m[1, 0] * a + m[1, 1] * b + m[1, 2] * c + m[1, 3]
        z = m[2, 0] * a + m[2, 1] * b + m[2, 2] * c + m[2, 3]
        inset[n] = min(min(min(x, width - 1 - x), min(y, height - 1 - y)), min(z, depth - 1 - z))
        (x0, x1, x2), (w0, w1, w2) = _spline(x, width)
        rows, row_weights = _spline(y, height)
        slices, slice_weights = _spline(z, depth)
        total = np.float32(0)
        for i in range(3):
            s, part = slices[i], np.float32(0)
            for j in range(3):
                r = rows[j]
                line = w0 * image[s, r, x0] + w1 * image[s, r, x1] + w2 * image[s, r, x2]
                part += row_weights[j] * line
            total += slice_weights[i] * part
        values[n] = total


@_compiled
def weighted_products(rows: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """`rows @ diag(weights) @ rows.T`, summed in an order that no thread count changes."""
    for i in range(rows.shape[0]):
        for j in range(i + 1):
            total = 0.0
            for n in range(rows.shape[1]):
                total += weights[n] * rows[i, n] * rows[j, n]
            out[i, j] = out[j, i] = total
