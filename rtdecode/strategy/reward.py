"""The reward module: each option's success rate. `sensory.py` describes traces and memories."""

import math

import numpy as np
from numba import njit

_SUCCESSES, _D_SUCCESSES, _TRIES, _D_TRIES = range(4)


def reward_memory(n_rates: int, n_options: int) -> np.ndarray:
    return np.zeros((n_rates, n_options, 4))


@njit(cache=True, error_model="numpy")
def _digamma(x: float) -> tuple[float, float]:
    """ψ(x) and ψ'(x) to about 1e-12, for x ≥ 1. Numba cannot cache calls to SciPy's."""
    value = slope = 0.0
    for shift in range(8):
        inverse = 1 / (x + shift)
        value -= inverse
        slope += inverse * inverse
    u = 1 / (x + 8)
    v = u * u
    value -= math.log(u) + u / 2
    value -= v * (1 / 12 - v * (1 / 120 - v * (1 / 252 - v * (1 / 240 - v / 132))))
    slope += u + v / 2 + u * v * (1 / 6 - v * (1 / 30 - v * (1 / 42 - v * (1 / 30 - v * 5 / 66))))
    return value, slope


@njit(cache=True, error_model="numpy", nogil=True)
def reward_trace(
    choices: np.ndarray, outcomes: np.ndarray, rates: np.ndarray, memory: np.ndarray
) -> np.ndarray:
    """The trace of log r, for option indices and outcomes of 0 or 1."""
    n_trials, n = len(choices), memory.shape[1]
    trace = np.empty((len(rates), 2, n, n_trials + 1))
    for k in range(len(rates)):
        held, keep = memory[k], 1 - rates[k]
        for t in range(n_trials + 1):
            for i in range(n):
                wins, d_wins = _digamma(1 + held[i, _SUCCESSES])
                tries, d_tries = _digamma(2 + held[i, _TRIES])
                trace[k, 0, i, t] = wins - tries
                trace[k, 1, i, t] = d_wins * held[i, _D_SUCCESSES] - d_tries * held[i, _D_TRIES]
                if t < n_trials:
                    chosen = 1.0 if choices[t] == i else 0.0
                    held[i, _D_SUCCESSES] = keep * held[i, _D_SUCCESSES] - held[i, _SUCCESSES]
                    held[i, _D_TRIES] = keep * held[i, _D_TRIES] - held[i, _TRIES]
                    held[i, _SUCCESSES] = keep * held[i, _SUCCESSES] + chosen * outcomes[t]
                    held[i, _TRIES] = keep * held[i, _TRIES] + chosen
    return trace
