"""The negative log-likelihood of one person's choices, with its gradient and Hessian.

Only differences of utility matter, so each trial is described by its *rivals*: the options not
chosen, less the chosen one. A *design* is [rows, rivals, trials]. For a kappa or a bias, the row
of that parameter holds what it multiplies. For a learning rate, it holds the derivative of its
kappa's row, and one of the last two rows holds the second derivative.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from rtdecode.strategy.decision import utility, with_lapse
from rtdecode.strategy.models import ALPHA_R, ALPHA_S, BIAS, KAPPA_R, KAPPA_S, LAPSE

CURVATURE_S, CURVATURE_R = -2, -1
# Without inlining, a fresh compile and its cached copy call differently rounded code.
kernel = njit(
    cache=True,
    nogil=True,
    forceinline=True,
    error_model="numpy",
    fastmath={"reassoc", "contract", "nsz"},
)

_MAX_EXPONENT = 150.0


class Workspace(NamedTuple):
    design: np.ndarray
    shares: np.ndarray  # [rivals, trials]: q of each rival
    chosen: np.ndarray  # [trials]: q of the chosen option
    means: np.ndarray  # [parameters, trials]: each design row averaged under q
    weights: np.ndarray  # [4 + rivals, trials]: scratch


def against_choice(values: np.ndarray, choices: np.ndarray) -> np.ndarray:
    """[..., rivals, trials] from values [..., options, at least as many trials]."""
    trials, n_options = np.arange(len(choices)), values.shape[-2]
    rivals = (choices + np.arange(1, n_options)[:, None]) % n_options
    flat = values.reshape(*values.shape[:-2], -1)
    contrasts = flat.take(rivals * values.shape[-1] + trials, axis=-1)
    contrasts -= flat.take(choices[None] * values.shape[-1] + trials, axis=-1)
    return contrasts


def workspace(choices: np.ndarray, n_options: int) -> Workspace:
    """Its design has the bias rows filled in."""
    rivals, trials = n_options - 1, len(choices)
    design = np.zeros((BIAS + rivals + 2, rivals, trials))
    indicators = np.repeat(np.eye(n_options)[1:, :, None], trials, axis=2)
    design[BIAS : BIAS + rivals] = against_choice(indicators, choices)
    shapes = (rivals, trials), (trials,), (BIAS + rivals, trials), (4 + rivals, trials)
    return Workspace(design, *(np.empty(shape) for shape in shapes))


@kernel
def _exp(x: float) -> float:
    """To 1e-13 within ±150. Unlike a call to the C library's, a loop over this is vectorised."""
    small, power = x / 512, 1.0
    for order in range(12, 0, -1):
        power = 1 + power * (small * (1 / order))
    for _ in range(9):
        power *= power
    return power


@kernel
def evaluate(work: Workspace, point: np.ndarray) -> float:
    """The NLL. The rates in `point` are not read: the design already stands for them."""
    design, shares, chosen = work.design, work.shares, work.chosen
    n_rivals, n_trials = shares.shape
    kappa_s, kappa_r, lapse = point[KAPPA_S], point[KAPPA_R], point[LAPSE]
    # Past the shift, the chosen option's share is too small to change any sum that it is in.
    shift = work.weights[0]
    for t in range(n_trials):
        shift[t], chosen[t] = 0.0, 1.0
    for j in range(n_rivals):
        for t in range(n_trials):
            shares[j, t] = utility(design[KAPPA_S, j, t], kappa_s, design[KAPPA_R, j, t], kappa_r)
        for row in range(BIAS, len(point)):
            bias = point[row]
            if bias != 0:
                for t in range(n_trials):
                    shares[j, t] += bias * design[row, j, t]
        for t in range(n_trials):
            shift[t] = max(shift[t], shares[j, t] - _MAX_EXPONENT)
    for j in range(n_rivals):
        for t in range(n_trials):
            shares[j, t] = _exp(max(shares[j, t] - shift[t], -_MAX_EXPONENT))
        for t in range(n_trials):
            chosen[t] += shares[j, t]
    nll = 0.0
    for t in range(n_trials):
        chosen[t] = 1 / chosen[t]
        nll += shift[t] if lapse == 0 else 0.0
    for j in range(n_rivals):
        for t in range(n_trials):
            shares[j, t] *= chosen[t]
    product = 1.0  # One logarithm serves many trials.
    for t in range(n_trials):
        product *= with_lapse(chosen[t], lapse, n_rivals + 1)
        if product < 1e-200:
            nll, product = nll - math.log(product), 1.0
    return nll - math.log(product)


@kernel
def differentiate(
    work: Workspace, point: np.ndarray, slots: np.ndarray, gradient: np.ndarray, hessian: np.ndarray
) -> None:
    """Derivatives in the free parameters, at the point that `evaluate` saw last."""
    design, shares, chosen, means, weights = work
    n_rivals, n_trials = shares.shape
    n_options, lapse = n_rivals + 1, point[LAPSE]
    # `attentive` is the posterior probability that a choice was not a lapse.
    attentive, outer, cross, scaled = weights[0], weights[1], weights[2], weights[3]
    weighted = weights[4:]
    d_lapse = dd_lapse = 0.0
    for t in range(n_trials):
        inverse = 1 / with_lapse(chosen[t], lapse, n_options)
        attentive[t] = (1 - lapse) * chosen[t] * inverse
        outer[t] = attentive[t] * (2 - attentive[t])
        cross[t] = chosen[t] * inverse * inverse / n_options
        slope = (chosen[t] - 1 / n_options) * inverse
        d_lapse += slope
        dd_lapse += slope * slope
    for a in range(len(gradient)):
        gradient[a] = 0.0
        for b in range(len(gradient)):
            hessian[a, b] = 0.0
    if slots[LAPSE] >= 0:
        gradient[slots[LAPSE]], hessian[slots[LAPSE], slots[LAPSE]] = d_lapse, dd_lapse

    for a in range(len(point)):
        if slots[a] < 0 or a == LAPSE:
            continue
        is_rate = a in (ALPHA_S, ALPHA_R)
        factor = point[a + 1] if is_rate else 1.0
        for t in range(n_trials):
            means[a, t] = 0.0
        for j in range(n_rivals):
            for t in range(n_trials):
                term = shares[j, t] * design[a, j, t]
                means[a, t] += term
                weighted[j, t] = attentive[t] * term
        first = with_lapses = 0.0
        for t in range(n_trials):
            first += attentive[t] * means[a, t]
            with_lapses -= cross[t] * means[a, t]
            scaled[t] = outer[t] * means[a, t]
        gradient[slots[a]] += factor * first
        _add_pair(hessian, slots[a], slots[LAPSE], factor * with_lapses)

        for b in range(a + 1):
            if slots[b] < 0 or b == LAPSE:
                continue
            second = 0.0
            for j in range(n_rivals):
                for t in range(n_trials):
                    second += weighted[j, t] * design[b, j, t]
            for t in range(n_trials):
                second -= scaled[t] * means[b, t]
            second *= factor * (point[b + 1] if b in (ALPHA_S, ALPHA_R) else 1.0)
            _add_pair(hessian, slots[a], slots[b], second / 2 if a == b else second)

        if is_rate:
            row = len(design) + (CURVATURE_S if a == ALPHA_S else CURVATURE_R)
            bend = 0.0
            for j in range(n_rivals):
                for t in range(n_trials):
                    bend += attentive[t] * shares[j, t] * design[row, j, t]
            hessian[slots[a], slots[a]] += factor * bend
            _add_pair(hessian, slots[a], slots[a + 1], first)


@kernel
def _add_pair(hessian: np.ndarray, a: int, b: int, value: float) -> None:
    if b >= 0:
        hessian[a, b] += value
        hessian[b, a] += value
