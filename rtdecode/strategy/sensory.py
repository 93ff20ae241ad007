"""The sensory module: how likely each option is to show the largest feature.

A module's *trace* is [rates, 2, options, trials + 1]. It holds each option's log score, and that
score's derivative in the learning rate, before each trial and after the last. A module reads and
advances a `memory`, so a session gives the same trace whole or one trial at a time.
"""

import math

import numpy as np
from numba import njit

MAX_FEATURE = 1e12
_LOG_ROOT_2PI = 0.5 * math.log(2 * math.pi)
_MAX_Z = 1e6  # Keeps z² workable when the variance is all but zero.
_RULED_OUT = -1e4  # Its exponential is exactly zero, and unlike -inf it can be subtracted.
_COUNT, _WEIGHT, _D_WEIGHT, _MEAN, _D_MEAN, _SQUARES, _D_SQUARES = range(7)


def sensory_memory(n_rates: int, n_options: int) -> np.ndarray:
    return np.zeros((n_rates, n_options, 7))


@njit(cache=True, error_model="numpy")
def _normal_tails(z: float) -> tuple[float, float, float, float]:
    """log Φ(z) and its derivative, then the same at -z."""
    size = abs(z)
    log_density = -0.5 * size * size - _LOG_ROOT_2PI
    if size < 30:
        tail = 0.5 * math.erfc(size / math.sqrt(2))
        density = math.exp(log_density)
        low, d_low = math.log(tail), density / tail
        high, d_high = math.log(1 - tail), density / (1 - tail)
    else:  # erfc underflows, so use the asymptotic series of Mills' ratio.
        x = 1 / (size * size)
        d_low = size / (1 - x * (1 - 3 * x * (1 - 5 * x * (1 - 7 * x))))
        low, high, d_high = log_density - math.log(d_low), 0.0, 0.0
    return (high, d_high, low, d_low) if z > 0 else (low, d_low, high, d_high)


@njit(cache=True, error_model="numpy", inline="always")
def _compare(memory: np.ndarray, beats: np.ndarray) -> None:
    """Sets beats[i, j] to log P(i > j) and its derivative."""
    for i in range(len(memory)):
        for j in range(i):
            squares = memory[i, _SQUARES] + memory[j, _SQUARES]
            z = d_z = 0.0
            if squares > 0:
                precision = math.sqrt(memory[i, _COUNT]) / math.sqrt(squares)
                z = (memory[i, _MEAN] - memory[j, _MEAN]) * precision
                d_z = (memory[i, _D_MEAN] - memory[j, _D_MEAN]) * precision
                d_z -= 0.5 * z * (memory[i, _D_SQUARES] + memory[j, _D_SQUARES]) / squares
                if abs(z) > _MAX_Z:
                    z, d_z = math.copysign(_MAX_Z, z), 0.0
            beats[i, j, 0], up, beats[j, i, 0], down = _normal_tails(z)
            beats[i, j, 1], beats[j, i, 1] = up * d_z, -down * d_z


@njit(cache=True, error_model="numpy", inline="always")
def _sum_chains(beats: np.ndarray, chains: np.ndarray) -> None:
    """Sets chains[subset, i] to the log sum over the orders of `subset` that start with i."""
    n = len(beats)
    for subset in range(3, 1 << n):
        for i in range(n):
            rest = subset ^ (1 << i)
            if rest > subset or rest == 0:
                continue
            total, slope = -math.inf, 0.0
            for j in range(n):
                if not rest >> j & 1:
                    continue
                term = beats[i, j, 0] + chains[rest, j, 0]
                d_term = beats[i, j, 1] + chains[rest, j, 1]
                if term > total:
                    total, slope, term, d_term = term, d_term, total, slope
                if term > total - 40:  # A smaller term is lost in rounding.
                    ratio = math.exp(term - total)
                    total += math.log(1 + ratio)
                    slope = (slope + ratio * d_term) / (1 + ratio)
            chains[subset, i, 0], chains[subset, i, 1] = total, slope


@njit(cache=True, error_model="numpy", inline="always")
def _absorb(memory: np.ndarray, i: int, feature: float, keep: float) -> None:
    memory[i, _COUNT] += 1
    d_weight = memory[i, _D_WEIGHT] = keep * memory[i, _D_WEIGHT] - memory[i, _WEIGHT]
    weight = memory[i, _WEIGHT] = keep * memory[i, _WEIGHT] + 1
    step = (feature - memory[i, _MEAN]) / weight
    memory[i, _MEAN] += step
    memory[i, _D_MEAN] -= (memory[i, _D_MEAN] + step * d_weight) / weight
    residual = feature - memory[i, _MEAN]
    memory[i, _SQUARES] += residual * residual
    memory[i, _D_SQUARES] -= 2 * residual * memory[i, _D_MEAN]


@njit(cache=True, error_model="numpy", nogil=True)
def sensory_trace(features: np.ndarray, rates: np.ndarray, memory: np.ndarray) -> np.ndarray:
    """The trace of log s for features [trials, options]."""
    n_trials, n = features.shape
    trace = np.empty((len(rates), 2, n, n_trials + 1))
    beats = np.empty((n, n, 2))
    chains = np.zeros((1 << n, n, 2))
    for k in range(len(rates)):
        held = memory[k]
        for t in range(n_trials + 1):
            _compare(held, beats)
            _sum_chains(beats, chains)
            for i in range(n):
                trace[k, 0, i, t], trace[k, 1, i, t] = chains[-1, i, 0], chains[-1, i, 1]
                if t < n_trials:
                    _absorb(held, i, features[t, i], 1 - rates[k])
    return trace


def chaser_trace(features: np.ndarray) -> np.ndarray:
    """A one-rate trace that rules out all but the previous trial's largest features."""
    trace = np.zeros((1, 2, features.shape[1], len(features) + 1))
    trace[0, 0, :, 1:] = _RULED_OUT * (features.max(axis=1) > features.T)
    return trace
