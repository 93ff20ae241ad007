"""Puts features that were measured in different units on one scale."""

from collections.abc import Sequence

import numpy as np

from streams.errors import InputError


def feature_scales(features: np.ndarray, options: Sequence[str]) -> np.ndarray:
    """For each column of [trials, options], the factor that brings it closest to the first.

    Closeness is the symmetrised KL divergence between the normal distributions that match them.
    """
    for option, span in zip(options, np.ptp(features, axis=0), strict=True):
        if span == 0:
            raise InputError(f"The feature of {option} never varies, so it cannot be scaled.")
    deviations = features.std(axis=0)
    z = features.mean(axis=0) / deviations
    return deviations[0] / deviations * np.array([_best_ratio(z[0], other) for other in z])


def _best_ratio(a: float, b: float) -> float:
    """The c > 0 that takes N(cb, c²) closest to N(a, 1)."""
    # The divergence is stationary at the roots of this quartic.
    roots = np.roots([1 + b * b, -a * b, 0, a * b, -(1 + a * a)]).real
    c = roots[roots > 0]
    return c[np.argmin(c**2 + c**-2 + (a - c * b) ** 2 * (1 + c**-2))]
