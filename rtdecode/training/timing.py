"""Fits the densities of step durations."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from rtdecode.arrays import Floats
from rtdecode.evidence.timing import (
    LOG_SECONDS,
    NARROWEST,
    Timing,
    TimingPrior,
    effect_sums,
    effects,
    log_seconds,
)
from rtdecode.training.data import LabelledRun, Setup
from rtdecode.training.pooling import pool
from rtdecode.training.sums import Sums, total

# Before any data, an effect on log duration is expected to be about this large.
EFFECT_SIZE = 0.7
PERSON_EFFECT_SIZE = 0.15
# How many steps the pooled width counts as in a category's, and the group's in a person's.
POOLED_WIDTH_STEPS, GROUP_WIDTH_STEPS = 20, 200
_SPACING = LOG_SECONDS[1] - LOG_SECONDS[0]


@dataclass
class DurationSums(Sums):
    """Of log durations, by (context, look). `histogram` has the grid as a first axis."""

    counts: Floats
    totals: Floats
    squares: Floats
    histogram: Floats


def duration_sums(setup: Setup, runs: Sequence[LabelledRun]) -> DurationSums:
    x = log_seconds(np.concatenate([run.end - run.onset for run in runs]))
    looks = np.vstack([run.looks * (run.category[:, None] >= 0) for run in runs])
    context = np.concatenate([run.context for run in runs])
    in_context = np.eye(setup.contexts.max() + 1)[context].T
    histogram = np.zeros((len(LOG_SECONDS), len(in_context), setup.n_categories))
    np.add.at(histogram, (np.rint((x - LOG_SECONDS[0]) / _SPACING).astype(int), context), looks)
    counts, totals, squares = ((in_context * x**power) @ looks for power in range(3))
    return DurationSums(counts, totals, squares, histogram)


def flat_timing(sums: DurationSums) -> Timing:
    return Timing(np.full(sums.histogram.shape, 1 / len(LOG_SECONDS)))


def kernel_timing(sums: DurationSums) -> Timing:
    """The paper's separate kernel density for each condition, here on log durations.

    A condition borrows one step's worth from its category, and that from all steps, so that one
    which never occurred is not impossible.
    """
    overall = _smoothed(
        sums.histogram.sum(axis=(1, 2)), np.full(len(LOG_SECONDS), 1 / len(LOG_SECONDS))
    )
    mass = np.empty_like(sums.histogram)
    for category in range(mass.shape[2]):
        pooled = _smoothed(sums.histogram[:, :, category].sum(axis=1), overall)
        for context in range(mass.shape[1]):
            mass[:, context, category] = _smoothed(sums.histogram[:, context, category], pooled)
    return Timing(mass)


def _smoothed(histogram: Floats, fallback: Floats) -> Floats:
    n = histogram.sum()
    if n < 2:
        return fallback
    mean = histogram @ LOG_SECONDS / n
    spread = np.sqrt(histogram @ (LOG_SECONDS - mean) ** 2 / (n - 1))
    bandwidth = max(NARROWEST, 1.06 * spread * n**-0.2)
    return (gaussian_filter1d(histogram, bandwidth / _SPACING) + fallback) / (n + 1)


def group_timing(people: Sequence[DurationSums]) -> TimingPrior:
    misses = np.sum([_misses(person) for person in people], axis=0)
    widths = _widths(misses, total(people).counts.sum(axis=0))
    unit = np.sqrt(np.mean(widths**2))
    xx, xy = map(np.array, zip(*(effect_sums(p.counts, p.totals) for p in people), strict=True))
    guess = (PERSON_EFFECT_SIZE / unit) ** 2 * np.eye(xx.shape[1])
    mean, covariance = pool(xx, xy[:, :, None] / unit, guess)
    return TimingPrior(mean[:, 0] * unit, np.linalg.inv(covariance), widths)


def pooled_timing(own: DurationSums, group: TimingPrior | None) -> Timing:
    """Log-normal durations with additive effects, shrunk toward the group's."""
    misses, counts = _misses(own), own.counts.sum(axis=0)
    if group:
        squares = (misses + GROUP_WIDTH_STEPS * group.widths**2) / (counts + GROUP_WIDTH_STEPS)
        prior = TimingPrior(group.mean, group.precision, np.sqrt(squares))
    else:
        prior = _vague_prior(own, _widths(misses, counts))
    return prior.given(own.counts, own.totals)


def _vague_prior(sums: DurationSums, widths: Floats) -> TimingPrior:
    mean = np.zeros(1 + sum(sums.counts.shape))
    mean[0] = sums.totals.sum() / max(sums.counts.sum(), 1.0)
    return TimingPrior(mean, np.mean(widths**2) / EFFECT_SIZE**2 * np.eye(len(mean)), widths)


def _misses(sums: DurationSums) -> Floats:
    """Each category's squared residuals about the person's own effects."""
    xx, xy = effect_sums(sums.counts, sums.totals)
    centres = effects(*sums.counts.shape) @ np.linalg.solve(xx + 1e-3 * np.eye(len(xx)), xy)
    misses = sums.squares - 2 * centres * sums.totals + centres**2 * sums.counts
    n_fitted = min(len(xx), np.count_nonzero(sums.counts))
    n_steps = sums.counts.sum()
    return np.maximum(misses.sum(axis=0), 0.0) * n_steps / max(n_steps - n_fitted, 1.0)


def _widths(misses: Floats, counts: Floats) -> Floats:
    pooled = misses.sum() / max(counts.sum(), 1.0)
    squares = (misses + POOLED_WIDTH_STEPS * pooled) / (counts + POOLED_WIDTH_STEPS)
    return np.maximum(np.sqrt(squares), NARROWEST)
