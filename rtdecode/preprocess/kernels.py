"""The compiled loops. Images are float32 and indexed [z, y, x]. None holds the GIL."""

import numpy as np
from numba import njit

BLOCK = 256  # points that are placed together, so that placing them vectorises

_compiled = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "reassoc"})


@_compiled
def blur(
    image: np.ndarray,
    taps_x: np.ndarray,
    taps_y: np.ndarray,
    taps_z: np.ndarray,
    out: np.ndarray,
) -> None:
    """A separable filter that repeats the edges. Each pass runs over a whole slice at once."""
    depth, height, width = image.shape
    area, reach_x, reach_y = height * width, len(taps_x) // 2, len(taps_y) // 2
    flat, wide = image.ravel(), width + 2 * reach_x
    tall = np.empty((height + 2 * reach_y, width), np.float32)
    plane = np.empty((height, width), np.float32)
    padded, result = np.empty((height, wide), np.float32), np.empty((height, wide), np.float32)
    middle = tall.ravel()[reach_y * width : reach_y * width + area]
    for z in range(depth):
        middle[:] = 0
        for k in range(len(taps_z)):
            source = min(max(z + k - len(taps_z) // 2, 0), depth - 1)
            _add(middle, taps_z[k], flat[source * area :])
        for k in range(reach_y):
            for x in range(width):
                tall[k, x] = tall[reach_y, x]
                tall[reach_y + height + k, x] = tall[reach_y + height - 1, x]
        plane[:] = 0
        for k in range(len(taps_y)):
            _add(plane.ravel(), taps_y[k], tall.ravel()[k * width :])
        for y in range(height):
            for k in range(reach_x):
                padded[y, k], padded[y, reach_x + width + k] = plane[y, 0], plane[y, width - 1]
            for x in range(width):
                padded[y, np.uintp(reach_x + x)] = plane[y, x]
        result[:] = 0
        for k in range(len(taps_x)):
            _add(result.ravel()[: height * wide - 2 * reach_x], taps_x[k], padded.ravel()[k:])
        for y in range(height):
            for x in range(width):
                out[z, y, x] = result[y, x]


@_compiled
def _add(total: np.ndarray, tap: float, source: np.ndarray) -> None:
    for n in range(len(total)):
        total[n] += tap * source[n]


@_compiled
def _place(
    line: np.ndarray,
    points: np.ndarray,
    start: int,
    length: int,
    stride: int,
    offsets: np.ndarray,
    weights: np.ndarray,
    inset: np.ndarray,
) -> None:
    """On one axis, the three voxels around each point and their quadratic B-spline weights."""
    a, b, c = points[0, start:], points[1, start:], points[2, start:]
    m0, m1, m2, m3 = line[0], line[1], line[2], line[3]
    last, step, half = np.int32(length - 1), np.int32(stride), np.float32(0.5)
    for n in range(len(inset)):
        position = m0 * a[n] + m1 * b[n] + m2 * c[n] + m3
        inset[n] = min(inset[n], min(position, last - position))
        position = min(position, float(last)) if position > 0 else 0.0
        middle = np.int32(position + 0.5)
        off = np.float32(position - middle)
        low, high = half * (half - off) * (half - off), half * (half + off) * (half + off)
        weights[0, n], weights[1, n], weights[2, n] = low, np.float32(1) - low - high, high
        offsets[0, n] = (middle - (middle > 0)) * step
        offsets[1, n] = middle * step
        offsets[2, n] = (middle + (middle < last)) * step


@_compiled
def sample(
    image: np.ndarray, m: np.ndarray, points: np.ndarray, values: np.ndarray, inset: np.ndarray
) -> None:
    """The image at `m` times each point, and how many voxels inside the outermost ones that is."""
    depth, height, width = image.shape
    lengths, strides = (width, height, depth), (1, width, width * height)
    flat = image.ravel()
    at, w = np.empty((3, 3, BLOCK), np.uint32), np.empty((3, 3, BLOCK), np.float32)
    inset[:] = np.inf
    for start in range(0, points.shape[1], BLOCK):
        insets = inset[start : start + BLOCK]
        for axis in range(3):
            _place(m[axis], points, start, lengths[axis], strides[axis], at[axis], w[axis], insets)
        for n in range(len(insets)):
            x0, x1, x2 = at[0, 0, n], at[0, 1, n], at[0, 2, n]
            w0, w1, w2 = w[0, 0, n], w[0, 1, n], w[0, 2, n]
            total = np.float32(0)
            for i in range(3):
                part = np.float32(0)
                for j in range(3):
                    row = at[2, i, n] + at[1, j, n]
                    line = w0 * flat[row + x0] + w1 * flat[row + x1] + w2 * flat[row + x2]
                    part += w[1, j, n] * line
                total += w[2, i, n] * part
            values[start + n] = total


@_compiled
def weighted_products(rows: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """`rows @ diag(weights) @ rows.T`, summed in an order that no thread count changes."""
    for i in range(rows.shape[0]):
        for j in range(i + 1):
            total = 0.0
            for n in range(rows.shape[1]):
                total += weights[n] * rows[i, n] * rows[j, n]
            out[i, j] = out[j, i] = total
