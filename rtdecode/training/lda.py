"""Fits the linear discriminant from sums, so leaving out a game never revisits other people."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from rtdecode.arrays import Bools, Floats
from rtdecode.evidence.lda import Discriminant, episode_centred, lagged_scans
from rtdecode.training.covariance import Noise
from rtdecode.training.data import LabelledRun
from rtdecode.training.sums import Sums, total

# The paper drops a region when more than 1% of its scans change by 10% or more.
OUTLIER_PERCENT, OUTLIER_SHARE = 10.0, 0.01


@dataclass
class CaseSums(Sums):
    """A case is a scan and a step that it overlaps, so one scan can be several cases."""

    counts: Floats  # (categories,)
    totals: Floats  # (categories, regions)
    scatter: Floats  # (regions, regions)
    outliers: Floats  # (regions,)
    n_scans: float


def case_counts(run: LabelledRun, steps: slice | Bools, lag: int) -> Floats:
    """How many of those steps, of each category, each scan is a case of (scans, categories)."""
    start, stop = np.clip(
        lagged_scans(run.onset[steps], run.end[steps], run.tr, lag), 0, len(run.weights)
    )
    looks = run.looks[steps] * (run.category[steps, None] >= 0)
    changes = np.zeros((len(run.weights) + 1, looks.shape[1]))
    np.add.at(changes, start, looks)
    np.subtract.at(changes, stop, looks)
    return changes[:-1].cumsum(axis=0).round(9)


def episode_cases(run: LabelledRun, steps: slice, lag: int) -> tuple[Floats, Floats, Floats]:
    """An episode's scans against the paper's baseline, their case counts and their weights."""
    start, stop = lagged_scans(run.onset[steps], run.end[steps], run.tr, lag)
    rows, signal = episode_centred(run.scans, start[0], stop[-1])
    return signal, case_counts(run, steps, lag)[rows], run.scans.weights[rows]


def case_sums(signal: Floats, counts: Floats, weights: Floats, percent: bool) -> CaseSums:
    used = counts.any(axis=1) & (weights > 0)
    signal, counts = signal[used], counts[used] * weights[used, None]
    rooted = signal * np.sqrt(counts.sum(axis=1))[:, None]
    outliers = (abs(signal) >= OUTLIER_PERCENT).sum(axis=0) * float(percent)
    return CaseSums(counts.sum(axis=0), counts.T @ signal, rooted.T @ rooted, outliers, len(signal))


def papers_sums(runs: list[LabelledRun], lag: int) -> CaseSums:
    return total(_run_sums(run, lag) for run in runs)


@lru_cache(maxsize=10)  # A person's folds share all their runs but one.
def _run_sums(run: LabelledRun, lag: int) -> CaseSums:
    cases = [episode_cases(run, steps, lag) for steps in run.episodes()]
    signal, counts, weights = (np.concatenate(column) for column in zip(*cases, strict=True))
    return case_sums(signal, counts, weights, run.percent)


def fit_discriminant(sums: CaseSums, lag: int, shrinkage: float | None) -> Discriminant:
    kept = sums.outliers <= OUTLIER_SHARE * sums.n_scans
    kept |= not kept.any()
    n_cases = max(sums.counts.sum(), 1e-9)
    # A category that never occurs is put at the overall mean.
    means = (sums.totals + 1e-9 * sums.totals.sum(axis=0) / n_cases) / (sums.counts[:, None] + 1e-9)
    within = (sums.scatter - sums.totals.T @ means)[kept][:, kept]
    projection = np.zeros(means.T.shape)
    noise = Noise(within * (sums.n_scans / n_cases), sums.n_scans, shrinkage)
    projection[kept] = noise.solve(means[:, kept])
    return Discriminant(lag, projection, -0.5 * (means * projection.T).sum(axis=1))
