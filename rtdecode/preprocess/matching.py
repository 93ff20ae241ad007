"""Gauss-Newton matching of an image to a reference, shared by realignment and registration.

It is inverse compositional: the derivatives are the reference's, and are worked out only once.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from rtdecode.preprocess import kernels
from rtdecode.preprocess.geometry import rigid, transform, translation, voxel_sizes
from rtdecode.preprocess.image import Image
from rtdecode.preprocess.mask import brain_mask

IDENTITY = np.eye(4)
MASK_VOXEL_MM = 3.5
EDGE_VOXELS = 1.0  # Smoothing is one-sided at the field of view's edge, so points fade out there.
MIN_POINTS = 50
MAX_STEP_MM = 100.0
STRAIN_PRIOR = 2.0  # How hard zooms and shears are held near none, where the image says little.
STRAIN_AXES = ((0, 0, 0, 1, 1, 2), (0, 1, 2, 1, 2, 2))
MM_PER_UNIT = np.array([1.0] * 3 + [math.radians(60)] * 3 + [60.0] * 6)


class Outline:
    """Where an image's brain is, on a grid no finer than that needs."""

    def __init__(self, image: Image) -> None:
        steps = np.round(MASK_VOXEL_MM / voxel_sizes(image.affine))
        x, y, z = self.steps = np.clip(steps, 1, np.array(image.voxels.shape) // 8).astype(int)
        self.affine = image.affine @ np.diag([x, y, z, 1])
        self.voxels = image.voxels[::x, ::y, ::z]
        self.mask = brain_mask(self.voxels, voxel_sizes(self.affine))
        self.brain = transform(self.affine, np.array(np.nonzero(self.mask.T))[::-1])
        self.centre = self.brain.mean(axis=1)

    def points(self, count: int, rim_voxels: int = 0) -> np.ndarray:
        """Up to `count` points in mm, off the grid so that no shift is a special one."""
        mask = ndimage.maximum_filter(self.mask, 2 * rim_voxels + 1) if rim_voxels else self.mask
        voxels = np.array(np.nonzero(mask.T))[::-1]
        rng = np.random.default_rng(0)
        voxels = voxels[:, rng.random(voxels.shape[1]) * voxels.shape[1] < count]
        return transform(self.affine, voxels + rng.uniform(-0.5, 0.5, voxels.shape))


class Match(NamedTuple):
    """`matrix` maps the reference's mm to the image's.

    `misfit` is the residual as a share of the signal, and `correlation` is that of the two images.
    """

    matrix: np.ndarray
    misfit: float
    correlation: float
    overlap: float


def best_of(matches: Iterable[Match | None]) -> Match | None:
    """A small overlap can correlate well by chance, so it counts against a match."""
    found = filter(None, matches)
    return max(found, key=lambda one: one.correlation + 0.1 * math.log(one.overlap), default=None)


class Matcher:
    """Fits 6 rigid parameters, or 12 with `strain`, besides a gain and an offset.

    With `shading`, the gain may slope across the head and the sharpness may differ. Both happen
    when a head moves in its coil or the signal settles, and would otherwise pass for motion.
    """

    def __init__(
        self,
        reference: Image,
        points: np.ndarray,
        centre: np.ndarray,
        *,
        steepest: int | None = None,
        strain: bool = False,
        shading: bool = False,
    ) -> None:
        values, inset = reference.sample(IDENTITY, points)
        half = float(voxel_sizes(reference.affine).min()) / 4
        gradient = np.array(
            [
                reference.sample(translation(step), points)[0]
                - reference.sample(translation(-step), points)[0]
                for step in half * np.eye(3)
            ]
        ) / (2 * half)
        weights = np.clip(inset - EDGE_VOXELS, 0, 1)
        steepness = weights * (gradient**2).sum(axis=0)
        kept = steepness > 0
        if steepest and kept.sum() > steepest:
            kept = steepness >= np.partition(steepness, -steepest)[-steepest]
        self._points, self._weights = np.ascontiguousarray(points[:, kept]), weights[kept]
        self._centre = centre
        gradient, arms = gradient[:, kept], self._points - centre[:, None]
        rows = [*gradient, *np.cross(arms, gradient, axis=0) * math.radians(1)]
        if strain:
            rows += [
                gradient[i] * arms[j] + (i != j) * gradient[j] * arms[i]
                for i, j in zip(*STRAIN_AXES, strict=True)
            ]
        self._size, values = len(rows), values[kept]
        if shading:
            blurred = reference.smoothed(2 * float(voxel_sizes(reference.affine).max()))
            rows += [*(values * arms), values - blurred.sample(IDENTITY, self._points)[0]]
        # The last row is a slot for the image's values, so that one kernel call sums everything.
        self._rows = np.array([*rows, np.ones_like(values), values, values])

    def match(
        self, image: Image, start: np.ndarray, tolerance_mm: float, max_steps: int
    ) -> Match | None:
        """None if the two images hardly overlap or have nothing in common."""
        rows, size, matrix = self._rows, self._size, start
        sums = np.empty((len(rows), len(rows)))
        for _ in range(max_steps):
            rows[-1], inset = image.sample(matrix, self._points)
            overlap = self._weights * np.clip(inset - EDGE_VOXELS, 0, 1)
            if overlap.sum() < MIN_POINTS:
                return None
            kernels.weighted_products(rows, overlap, sums)
            solution = self._solve(sums, matrix)
            if solution is None:
                return None
            step = solution[:size] / solution[-1]
            step_mm = np.abs(step * MM_PER_UNIT[:size]).max()
            if step_mm > MAX_STEP_MM:
                return None
            matrix = matrix @ np.linalg.inv(self._as_matrix(step))
            if step_mm < tolerance_mm:
                break
        return Match(matrix, *_agreement(sums[-3:, -3:]), float(overlap.mean()))

    def _solve(self, sums: np.ndarray, matrix: np.ndarray) -> np.ndarray | None:
        """One coefficient a row. The step comes first, scaled by the gain, which comes last."""
        normal, target = sums[:-1, :-1].copy(), sums[:-1, -1].copy()
        normal += np.diag(np.diag(normal) * 1e-9 + 1e-100)
        solution = np.linalg.solve(normal, target)
        if self._size > 6 and solution[-1] > 0:
            strain = ((matrix[:3, :3].T @ matrix[:3, :3] - np.eye(3)) / 2)[STRAIN_AXES]
            unexplained = max(sums[-1, -1] - solution @ target, 0)
            stiffness = STRAIN_PRIOR * unexplained / solution[-1] ** 2
            normal[6:12, 6:12] += stiffness * np.eye(6)
            target[6:12] += stiffness * strain * solution[-1]
            solution = np.linalg.solve(normal, target)
        return solution if solution[-1] > 0 else None

    def _as_matrix(self, step: np.ndarray) -> np.ndarray:
        matrix = rigid(step[:6], self._centre)
        if len(step) == 6:
            return matrix
        strain = np.zeros((4, 4))
        strain[STRAIN_AXES] = strain[STRAIN_AXES[::-1]] = step[6:]
        return matrix @ (IDENTITY + strain @ translation(-self._centre))


def _agreement(sums: np.ndarray) -> tuple[float, float]:
    """The misfit and the correlation, from the summed products of 1, reference and image."""
    raw = sums[1:, 1:]
    centred = raw - np.outer(sums[0, 1:], sums[0, 1:]) / sums[0, 0]
    cosine, correlation = (
        pair[0, 1] / math.sqrt(max(pair[0, 0] * pair[1, 1], 1e-200)) for pair in (raw, centred)
    )
    return math.sqrt(max(1 - cosine**2, 0)), float(correlation)
