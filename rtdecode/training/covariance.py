"""Noise covariance between regions, from few scans."""

import numpy as np
from scipy import linalg

from rtdecode.arrays import Floats

# Scans are not independent even once whitened, so they count for this much in sampling error.
SCAN_WORTH = 0.5


def split(covariance: Floats) -> tuple[Floats, Floats]:
    """Standard deviations and correlations. A constant region gets an infinite deviation."""
    variance = covariance.diagonal()
    spread = np.sqrt(np.where(variance > 1e-12 * variance.max(), variance, np.inf))
    correlation = covariance / np.outer(spread, spread)
    np.fill_diagonal(correlation, 1.0)
    return spread, correlation


def needed_shrinkage(correlation: Floats, target: Floats, n_scans: float) -> float:
    """The share of the distance to `target` that sampling error explains (Ledoit and Wolf)."""
    error = ((1 - correlation**2) ** 2).sum() / max(SCAN_WORTH * n_scans, 1.0)
    return float(min(1.0, error / max(((correlation - target) ** 2).sum(), 1e-12)))


class Noise:
    """A covariance, shrunk toward a group's correlations and then toward none.

    `shrinkage` of None is the least that the number of scans calls for.
    """

    def __init__(
        self,
        scatter: Floats,
        n_scans: float,
        shrinkage: float | None,
        group: tuple[Floats, float] | None = None,
    ) -> None:
        self._spread, correlation = split(scatter / max(n_scans, 1.0))
        if group:
            target = split(group[0])[1]
            correlation += needed_shrinkage(correlation, target, n_scans) * (target - correlation)
            n_scans += group[1]
        if shrinkage is None or n_scans < 3 * len(scatter):
            least = needed_shrinkage(correlation, np.eye(len(scatter)), n_scans)
            shrinkage = max(shrinkage or 0.0, least)
        correlation *= 1 - max(shrinkage, 1e-6)
        np.fill_diagonal(correlation, 1.0)
        self._root = linalg.cholesky(correlation, lower=True, check_finite=False)

    def solve(self, patterns: Floats) -> Floats:
        """The inverse covariance times `patterns.T`."""
        scaled = (patterns / self._spread).T
        return (
            linalg.cho_solve((self._root, True), scaled, check_finite=False) / self._spread[:, None]
        )

    def whiten(self, rows: Floats) -> Floats:
        scaled = (rows / self._spread).T
        return linalg.solve_triangular(self._root, scaled, lower=True, check_finite=False).T

    def whitener(self, columns: slice = slice(None)) -> Floats:
        """Those columns of the matrix by which `whiten` multiplies."""
        unit = np.eye(len(self._root))[:, columns]
        inverse = linalg.solve_triangular(
            self._root, unit, lower=True, trans="T", check_finite=False
        )
        return inverse / self._spread[:, None]
