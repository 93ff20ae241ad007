"""Imaging evidence that allows for overlapping responses, correlated noise and drift.

Scans are projected onto the few directions in which categories differ. In each direction, a step's
amplitude is its category's mean plus noise, and is seen through the haemodynamic response. A step
is judged with its neighbours' amplitudes integrated out, over a window of bounded length.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rtdecode.arrays import Floats
from rtdecode.evidence.base import Spans, Verdict
from rtdecode.evidence.noise import whiten
from rtdecode.evidence.scans import Scans, scans_through
from rtdecode.evidence.shapes import KNOTS, step_responses

HISTORY_SECONDS = 50.0
MAX_WINDOW_SCANS = 768
# Earlier steps than these are taken at their expected amplitude, which bounds the matrix solved.
MAX_UNCERTAIN_CONTEXT = 18
# Prior log odds that the scans hold the trained signal at all.
SIGNAL_LOG_ODDS = 5.0
# Noise up to this multiple of the trained variance is ordinary. More weakens the evidence.
ORDINARY_NOISE = 1.5


class Amplitudes(NamedTuple):
    """A Gaussian likelihood of each step's amplitude. Both arrays are (steps, directions)."""

    precision: Floats
    weighted_mean: Floats
    trust: float


class _Window:
    """A ridge regression of whitened scans on steps, with its own prior in each direction."""

    def __init__(self, design: Floats, prior_precision: Floats) -> None:
        n_directions, n_steps = prior_precision.shape
        system = np.repeat((design.T @ design)[None], n_directions, axis=0)
        system.reshape(n_directions, -1)[:, :: n_steps + 1] += prior_precision
        self._design, self.covariance = design, np.linalg.inv(system)

    def fit(self, signal: Floats) -> Floats:
        """From (scans, directions) to amplitudes (steps, directions)."""
        return (self.covariance @ (signal.T @ self._design)[:, :, None])[:, :, 0].T


@dataclass
class ResponseModel:
    lag: int
    projection: Floats  # (regions, directions), scaled so that innovations have variance 1
    means: Floats  # (categories, directions)
    shape: Floats
    noise: Floats
    step_variance: float

    def judge(self, scans: Scans, n_scans: int, spans: Spans, wanted: slice) -> Verdict:
        amplitudes = self.amplitudes(scans, n_scans, spans, wanted)
        return Verdict(self.log_likelihood(amplitudes), amplitudes.trust)

    def log_likelihood(self, amplitudes: Amplitudes) -> Floats:
        precision, weighted_mean, _ = amplitudes
        blur = 1 / (1 + precision * self.step_variance)
        return (weighted_mean * blur) @ self.means.T - 0.5 * (precision * blur) @ self.means.T**2

    def amplitudes(self, scans: Scans, n_scans: int, spans: Spans, wanted: slice) -> Amplitudes:
        stop = min(n_scans, scans_through(spans.end[wanted][-1] + KNOTS[-1], scans.tr))
        start = scans_through(spans.onset[wanted.start] - HISTORY_SECONDS, scans.tr)
        rows = scans.rows(max(start, stop - MAX_WINDOW_SCANS), stop)
        times, weights = scans.times(rows), scans.weights[rows]
        precision: Floats = np.zeros((wanted.stop - wanted.start, self.means.shape[1]))
        weighted_mean = np.zeros_like(precision)
        n_used = np.count_nonzero(weights) - 1
        if n_used < 1 or spans.onset[wanted.start] >= times[-1]:
            return Amplitudes(precision, weighted_mean, 1.0)

        oldest = min(int(spans.end.searchsorted(times[0] - KNOTS[-1])), wanted.start)
        onset, end, prior = spans.part(oldest, int(spans.onset.searchsorted(times[-1])))
        responses = step_responses(times, onset, end, self.shape)
        mean = prior @ self.means
        variance = prior @ self.means**2 - mean**2 + self.step_variance
        n_fixed = max(0, wanted.start - oldest - MAX_UNCERTAIN_CONTEXT)
        expected: Floats = responses @ mean
        residual: Floats = scans.change[rows] @ self.projection - expected
        white = whiten(np.hstack([responses[:, n_fixed:], residual, expected]), weights, self.noise)
        design, signals = white[:, : -2 * mean.shape[1]], white[:, -2 * mean.shape[1] :]
        residual, expected = signals[:, : mean.shape[1]], signals[:, mean.shape[1] :]
        window = _Window(design, 1 / variance[n_fixed:].T)
        shift = window.fit(residual)

        # Dividing a step's posterior by its own prior leaves what the scans say about it.
        own = slice(wanted.start - oldest - n_fixed, wanted.stop - oldest - n_fixed)
        posterior = 1 / window.covariance.diagonal(axis1=1, axis2=2)[:, own].T
        seen = posterior - 1 / variance[n_fixed:][own]
        precision[: len(seen)] = seen
        weighted_mean[: len(seen)] = posterior * shift[own] + seen * mean[n_fixed:][own]

        unexplained = residual - design @ shift
        excess = max(
            1.0, np.vdot(residual, unexplained) / (n_used * mean.shape[1] * ORDINARY_NOISE)
        )
        # The log odds of the expected response against none, with the same uncertainty.
        energy = np.vdot(expected, expected - design @ window.fit(expected))
        log_odds = SIGNAL_LOG_ODDS + (np.vdot(expected, unexplained) + energy / 2) / excess
        trust = (0.5 + 0.5 * math.tanh(log_odds / 2)) / excess
        return Amplitudes(precision, weighted_mean, float(trust))

    def category_weights(self) -> Floats:
        return self.means @ self.projection.T


def discriminant_directions(patterns: Floats, weighted: Floats) -> Floats:
    """A projection (regions, directions) that keeps all that `patterns` can tell.

    `weighted` is the noise's inverse covariance times `patterns.T`. Noise is white in the result,
    and the directions in which categories differ most come first.
    """
    energy, axes = np.linalg.eigh(patterns @ weighted)
    kept = energy > 1e-9 * max(energy[-1], 1e-300)
    if not kept.any():
        return np.zeros((len(weighted), 1))
    projection = weighted @ (axes[:, kept] / np.sqrt(energy[kept]))
    means = patterns @ projection
    return projection @ np.linalg.svd(means - means.mean(axis=0), full_matrices=False)[2].T
