"""Damped Newton descent on a likelihood surface, within bounds."""

import numpy as np

from rtdecode.strategy.derivatives import differentiate, kernel
from rtdecode.strategy.models import ALPHA_R, ALPHA_S, LAPSE
from rtdecode.strategy.surface import Surface, height

_MAX_STEPS = 200
_NONE_PINNED = -1
_MAX_RATE_STEP = 1.0


@kernel
def _solve(matrix: np.ndarray, vector: np.ndarray) -> bool:
    """Gaussian elimination in place. False if the symmetric matrix is not positive definite."""
    n = len(vector)
    for a in range(n):
        if not matrix[a, a] > 0:
            return False
        for b in range(n):
            if b != a:
                ratio = matrix[b, a] / matrix[a, a]
                vector[b] -= ratio * vector[a]
                for c in range(a, n):
                    matrix[b, c] -= ratio * matrix[a, c]
    for a in range(n):
        vector[a] /= matrix[a, a]
    return True


@kernel
def _descend(
    surface: Surface, point: np.ndarray, slots: np.ndarray, to_beat: float, pinned: int
) -> float:
    n = 0
    for slot in slots:
        n = max(n, slot + 1)
    gradient, step, held = np.empty(n), np.empty(n), np.empty(n)
    hessian, matrix, trial = np.empty((n, n)), np.empty((n, n)), np.empty(len(point))
    low, high = surface.bounds[0], surface.bounds[1]
    nll, damping, moved = height(surface, point, slots), 0.01, True
    for _ in range(_MAX_STEPS):
        if moved:
            differentiate(surface.work, point, slots, gradient, hessian)
        for p, a in enumerate(slots):
            if a >= 0:
                held[a] = point[p] <= low[p] if gradient[a] > 0 else point[p] >= high[p]
        if pinned >= 0:
            held[pinned] = True
        while True:
            for a in range(n):
                step[a] = 0.0 if held[a] else -gradient[a]
                for b in range(n):
                    matrix[a, b] = 0.0 if held[a] or held[b] else hessian[a, b]
                matrix[a, a] += damping * (abs(hessian[a, a]) + 1e-3) + held[a]
            if _solve(matrix, step):
                break
            damping *= 4
            if damping > 1e12:
                return nll
        promise = 0.0
        for a in range(n):
            promise -= gradient[a] * step[a]
        if promise * (1 + damping) < max(1e-6, 1e-3 * (nll - to_beat)):
            break
        if promise < 0.05 and damping < 0.01 and 0 <= nll - to_beat - 0.49 * promise < 1e-3:
            return to_beat  # It is about to reach the minimum that is already known.
        shrink = 1.0
        for rate in (ALPHA_S, ALPHA_R):
            if slots[rate] >= 0:
                shrink = min(shrink, _MAX_RATE_STEP / abs(step[slots[rate]]))
        for p, a in enumerate(slots):
            trial[p] = point[p] if a < 0 else min(max(point[p] + shrink * step[a], low[p]), high[p])
        # The lapse nears its ends gradually: 0 can be a cliff, and at 1 nothing else has a slope.
        if point[LAPSE] > 1e-4:
            trial[LAPSE] = max(trial[LAPSE], point[LAPSE] / 10)
        trial[LAPSE] = min(trial[LAPSE], (1 + point[LAPSE]) / 2)
        value = height(surface, trial, slots)
        moved = value < nll
        if moved:
            nll, damping = value, max(damping / 8, 1e-9)
            for p in range(len(point)):
                point[p] = trial[p]
        else:
            damping = max(damping * 6, 1e-3)
            if damping > 1e8:
                break
    return nll


@kernel
def descend(surface: Surface, points: np.ndarray, slots: np.ndarray, to_beat: float) -> np.ndarray:
    """Moves each point to a local minimum, and returns their NLLs.

    A descent that will not get below `to_beat` may be left unfinished.
    """
    values = np.empty(len(points))
    for k in range(len(points)):
        # A rate of 0 acts like a bias. Let the rest adapt to it before it is free to leave.
        for rate in (ALPHA_S, ALPHA_R):
            if slots[rate] >= 0 and points[k, rate] == surface.bounds[0, rate]:
                _descend(surface, points[k], slots, to_beat, slots[rate])
                break
        values[k] = _descend(surface, points[k], slots, to_beat, _NONE_PINNED)
        to_beat = min(to_beat, values[k])
    return values
