"""Evenly spread points, which stand in for random ones so that results repeat exactly."""

import numpy as np


def spread_points(count: int, dimensions: int, skip: int = 0) -> np.ndarray:
    """Part of a Kronecker sequence, [count, dimensions], inside the unit cube."""
    root = 2.0
    for _ in range(40):
        root = (1 + root) ** (1 / (dimensions + 1))
    steps = root ** -np.arange(1.0, dimensions + 1)
    points = 0.5 + np.outer(np.arange(skip + 1, skip + count + 1), steps)
    return np.clip(points - np.floor(points), 1e-4, 1 - 1e-4)
