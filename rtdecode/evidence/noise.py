"""Noise in time: white, autoregressive and a drifting baseline, removed by a Kalman filter."""

import math

import numpy as np
from numba import njit

from rtdecode.arrays import Floats

UNKNOWN_BASELINE = 1e7


@njit(cache=True, nogil=True, error_model="numpy")
def _filter(
    series: Floats, weights: Floats, ar: float, rho: float, drift: float, out: Floats
) -> float:
    # The spread of an undisturbed scan's innovation, which is the unit of the output.
    p_aa, p_ab, p_bb, usual = ar, 0.0, 0.0, 1.0
    fast, slow = np.zeros(series.shape[1]), np.zeros(series.shape[1])
    log_determinant, started = 0.0, False
    for t in range(-64, len(series)):
        if t == 0:
            p_aa, p_ab, p_bb = ar, 0.0, UNKNOWN_BASELINE
        weight = 1.0 if t < 0 else weights[t]
        if weight > 0:
            spread = p_aa + 2 * p_ab + p_bb + 1 + usual * (1 / weight - 1)
            gain_a, gain_b = (p_aa + p_ab) / spread, (p_ab + p_bb) / spread
            p_aa -= gain_a * gain_a * spread
            p_ab -= gain_a * gain_b * spread
            p_bb -= gain_b * gain_b * spread
            if t < 0:
                usual = spread
            else:
                # The first scan only sets the baseline.
                scale = math.sqrt(usual / spread) if started else 0.0
                log_determinant += math.log(spread / usual) if started else 0.0
                started = True
                for j in range(len(fast)):
                    innovation = series[t, j] - fast[j] - slow[j]
                    out[t, j] = innovation * scale
                    fast[j] += gain_a * innovation
                    slow[j] += gain_b * innovation
        if t >= 0:
            for j in range(len(fast)):
                fast[j] *= rho
        p_aa, p_ab, p_bb = rho * rho * p_aa + ar * (1 - rho * rho), rho * p_ab, p_bb + drift
    return log_determinant


def innovations(series: Floats, weights: Floats, noise: Floats) -> tuple[Floats, float]:
    """What each scan adds to the scans before it (T, columns), and the log determinant.

    `noise` is the autoregressive variance, its correlation and the drift per scan, with the white
    variance as the unit. A scan's weight divides its variance, and weight 0 gives a row of zeros.
    """
    if len(series) != len(weights):
        raise ValueError("each scan needs a weight")
    out = np.zeros(series.shape)
    ar, rho, drift = map(float, noise)
    packed = np.ascontiguousarray(series, np.float64), np.ascontiguousarray(weights, np.float64)
    return out, _filter(*packed, ar, rho, drift, out)


def whiten(series: Floats, weights: Floats, noise: Floats) -> Floats:
    return innovations(series, weights, noise)[0]
