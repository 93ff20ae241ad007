"""Haemodynamic response shapes. A shape is the share of the response in each bin of `KNOTS`."""

from functools import cache

import numpy as np

from rtdecode.arrays import Floats
from rtdecode.evidence.base import Spans

KNOTS = np.array([0, 0.1, *range(1, 13), 14, 16, 19, 22, 26], float)
N_BINS = len(KNOTS) - 1
# An event with no duration still causes a response.
SHORTEST_STEP = 0.2
# A person's own shape counts as much as the group's after this many scans.
SCANS_TO_MATCH_GROUP = 200


def step_responses(times: Floats, onset: Floats, end: Floats, shape: Floats) -> Floats:
    """Each step's response at each time, shape (times, steps)."""
    rise = np.concatenate([[0.0], shape.cumsum()])
    end = np.maximum(end, onset + SHORTEST_STEP)
    since = times[:, None] - np.concatenate([onset, end])
    risen = np.interp(since, KNOTS, rise)
    return risen[:, : len(onset)] - risen[:, len(onset) :]


def binned_design(times: Floats, spans: Spans) -> Floats:
    """Each category's response to each bin of a shape, as (times, bins × categories)."""
    edges = np.concatenate([spans.onset, np.maximum(spans.end, spans.onset + SHORTEST_STEP)])
    order = edges.argsort(kind="stable")
    edges, active = edges[order], np.vstack([spans.prior, -spans.prior])[order].cumsum(axis=0)
    time_active = np.zeros_like(active)
    time_active[1:] = (active[:-1] * np.diff(edges)[:, None]).cumsum(axis=0)
    then = times[:, None] - KNOTS
    by_then = np.stack([np.interp(then, edges, column) for column in time_active.T], axis=-1)
    return (-np.diff(by_then, axis=1) / np.diff(KNOTS)[:, None]).reshape(len(times), -1)


def collapse(shape: Floats, n_categories: int) -> Floats:
    """The matrix that turns a binned design into one column per category."""
    return np.kron(shape[:, None], np.eye(n_categories))


def gamma_shape(delay: float, spread: float, undershoot: float) -> Floats:
    from scipy.special import gammainc

    order = (delay / spread) ** 2
    rise = gammainc(order, KNOTS * order / delay) - undershoot * gammainc(delay + 10, KNOTS)
    return np.diff(rise) / rise[-1]


@cache
def candidate_shapes() -> Floats:
    """From no delay, for onsets that are already shifted, to a slow response."""
    return np.array(
        [np.eye(N_BINS)[0]]
        + [
            gamma_shape(delay, width * delay**0.5, undershoot)
            for delay in np.arange(0.5, 9.1, 0.25)
            for width in (0.45, 0.7, 0.85, 1.0, 1.15)
            for undershoot in (0, 0.1, 0.2, 0.35)
        ]
    )


def best_shape(xx: Floats, xy: Floats, n_scans: float, group_shape: Floats | None) -> Floats:
    """The shape under which the categories differ most, from a binned design's sums.

    `xy` is in spatially whitened units. What all categories share is left out, because a strong
    sensory response can come seconds before the one that tells them apart.
    """
    shapes, n = candidate_shapes(), len(xx) // N_BINS
    pairs = (shapes[:, :, None] * shapes[:, None, :]).reshape(len(shapes), -1)

    def per_shape(gram: Floats) -> Floats:
        by_bins = gram.reshape(N_BINS, n, N_BINS, n).transpose(0, 2, 1, 3)
        return (pairs @ by_bins.reshape(N_BINS**2, -1)).reshape(-1, n, n)

    design, fit = per_shape(xx), per_shape(xy @ xy.T)
    design += 1e-6 * (design.trace(axis1=1, axis2=2)[:, None, None] + 1e-9) * np.eye(n)
    explained = np.linalg.solve(design, fit).trace(axis1=1, axis2=2)
    own = shapes[(explained - fit.sum(axis=(1, 2)) / design.sum(axis=(1, 2))).argmax()]
    if group_shape is None:
        return own
    return group_shape + (own - group_shape) * n_scans / (n_scans + SCANS_TO_MATCH_GROUP)


def delay_of(shape: Floats) -> float:
    """Seconds until half of the response's positive part has come."""
    rise = np.concatenate([[0.0], np.maximum(shape, 0).cumsum()])
    return float(np.interp(rise[-1] / 2, rise, KNOTS))
