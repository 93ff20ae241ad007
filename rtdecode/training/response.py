"""Fits the response model: noise in time, the response's shape, patterns and their noise."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from rtdecode.arrays import Floats
from rtdecode.evidence.noise import innovations, whiten
from rtdecode.evidence.patterns import PatternPrior, posterior_patterns
from rtdecode.evidence.response import ResponseModel, discriminant_directions
from rtdecode.evidence.shapes import best_shape, binned_design, collapse, delay_of
from rtdecode.training.covariance import Noise
from rtdecode.training.data import LabelledRun
from rtdecode.training.folds import Folds
from rtdecode.training.pooling import pool
from rtdecode.training.sums import Sums, total, total_without

# Noise that lasts as long as a step does not average out, so it gets this share of the covariance.
SLOW_SHARE = 0.3
NOISE_DIRECTIONS = 24
STARTING_STEP_VARIANCE = 0.1


@dataclass
class PatternSums(Sums):
    xx: Floats  # (categories, categories)
    xy: Floats  # (categories, regions)
    scatter: Floats  # (regions, regions), of residuals
    n_scans: float


@dataclass
class PersonResponse:
    sums: PatternSums
    shape: Floats
    noise: Floats


class GroupResponse:
    """What other people say of a new person's response."""

    def __init__(self, people: Sequence[PersonResponse]) -> None:
        sums = total(person.sums for person in people)
        self.scatter, self.n_scans = sums.scatter, sums.n_scans
        self.shape = np.mean([person.shape for person in people], axis=0)
        self.noise = np.median([person.noise for person in people], axis=0)
        spatial = Noise(self.scatter, self.n_scans, None)
        xx = np.array([person.sums.xx for person in people])
        xy = np.array([person.sums.xy for person in people])
        white = spatial.whiten(xy.reshape(-1, xy.shape[2])).reshape(xy.shape)
        # Until the group shows otherwise, people differ by about as much as their patterns' size.
        rough = _ridge(xx.sum(axis=0), white.sum(axis=0))
        guess = rough @ rough.T / rough.shape[1]
        guess += (0.01 * guess.trace() / len(guess) + 1e-12) * np.eye(len(guess))
        self.precision = np.linalg.inv(pool(xx, white, guess)[1])
        pull = self.precision @ np.linalg.inv(xx + self.precision)
        self.mean = _ridge((pull @ xx).sum(axis=0), (pull @ xy).sum(axis=0))

    def model(self, tr: float, lag: int | None, shrinkage: float | None) -> ResponseModel:
        spatial = Noise(self.scatter, self.n_scans, shrinkage)
        return _model(self.mean, spatial, self.shape, self.noise, tr, lag)

    def prior(self, shrinkage: float | None, patterns: Floats, spread: float) -> PatternPrior:
        """`patterns` and the noise's `spread` are as calibrated on people left out."""
        whitener = Noise(self.scatter, self.n_scans, shrinkage).whitener() / spread
        return PatternPrior(whitener, patterns @ whitener, self.precision)


@dataclass
class _BinnedSums(Sums):
    """As `PatternSums`, with a column for each bin of the response's shape."""

    xx: Floats
    xy: Floats
    n_scans: float


class ResponseFit:
    """One person's runs, whitened and summed by fold. No fold's labels reach another's sums."""

    def __init__(
        self, runs: Sequence[LabelledRun], folds: Folds, group: GroupResponse | None
    ) -> None:
        self._group, self._tr, self._n_categories = group, runs[0].tr, runs[0].looks.shape[1]
        self._rough = _rough_spatial_noise(runs)
        self.noise = _temporal_noise(runs, self._rough)
        fold_of = np.concatenate(folds.scan)
        self._rows = [fold_of == fold for fold in range(folds.n_folds)]
        self._used = np.concatenate([run.scans.weights for run in runs]) > 0
        signal = np.vstack([self._whiten(run, run.scans.change) for run in runs])
        self._signals = [signal[rows] for rows in self._rows]
        self._shapes: dict[int | None, Floats] = {}
        designs = self.relabel(runs)
        columns = collapse(self._shape(None), self._n_categories)
        step = np.median(np.concatenate([run.end - run.onset for run in runs])) / self._tr
        self._scatters = []
        for binned, seen in zip(designs, self._signals, strict=True):
            design = binned @ columns
            residual = seen - design @ _ridge(design.T @ design, design.T @ seen)
            self._scatters.append(_scatter(residual, max(1, round(step))))

    def relabel(self, runs: Sequence[LabelledRun]) -> list[Floats]:
        """Takes the same runs with other `looks`, and returns each fold's design."""
        binned = np.vstack([self._whiten(run, binned_design(run.times, run.spans)) for run in runs])
        designs = [binned[rows] for rows in self._rows]
        self._sums = [
            _BinnedSums(design.T @ design, design.T @ signal, self._used[rows].sum())
            for design, signal, rows in zip(designs, self._signals, self._rows, strict=True)
        ]
        return designs

    def summary(self, left_out: int | None = None) -> PersonResponse:
        shape, binned = self._shape(left_out), total_without(self._sums, left_out)
        columns = collapse(shape, self._n_categories)
        scatter = sum(part for fold, part in enumerate(self._scatters) if fold != left_out)
        xx, xy = columns.T @ binned.xx @ columns, columns.T @ binned.xy
        return PersonResponse(
            PatternSums(xx, xy, np.asarray(scatter), binned.n_scans), shape, self.noise
        )

    def model(
        self, left_out: int | None, lag: int | None, shrinkage: float | None
    ) -> ResponseModel:
        person, group = self.summary(left_out), self._group
        sums, others = person.sums, (group.scatter, group.n_scans) if group else None
        if group:
            patterns = posterior_patterns(sums.xx, sums.xy, group.mean, group.precision)
        else:
            patterns = _ridge(sums.xx, sums.xy)
        spatial = Noise(sums.scatter, sums.n_scans, shrinkage, others)
        return _model(patterns, spatial, person.shape, self.noise, self._tr, lag)

    def _shape(self, left_out: int | None) -> Floats:
        if left_out not in self._shapes:
            sums = total_without(self._sums, left_out)
            usual = self._group.shape if self._group else None
            white = self._rough.whiten(sums.xy)
            self._shapes[left_out] = best_shape(sums.xx, white, sums.n_scans, usual)
        return self._shapes[left_out]

    def _whiten(self, run: LabelledRun, series: Floats) -> Floats:
        return whiten(series, run.scans.weights, self.noise)


def _model(
    patterns: Floats, spatial: Noise, shape: Floats, noise: Floats, tr: float, lag: int | None
) -> ResponseModel:
    projection = discriminant_directions(patterns, spatial.solve(patterns))
    means = patterns @ projection
    lag = round(delay_of(shape) / tr) if lag is None else lag
    step_variance = STARTING_STEP_VARIANCE * means.var(axis=0).mean() + 1e-9
    return ResponseModel(lag, projection, means, shape, noise, float(step_variance))


def _ridge(xx: Floats, xy: Floats) -> Floats:
    """Least squares, in which a category that never occurs gets no pattern."""
    return np.linalg.solve(xx + (1e-3 * xx.trace() / len(xx) + 1e-12) * np.eye(len(xx)), xy)


def _scatter(residual: Floats, block: int) -> Floats:
    scatter = residual.T @ residual
    if block == 1 or len(residual) < block:
        return scatter
    running = np.vstack([np.zeros(residual.shape[1]), residual.cumsum(axis=0)])
    hop = max(1, block // 3)
    blocks = running[block::hop] - running[:-block:hop]
    return (1 - SLOW_SHARE) * scatter + (SLOW_SHARE * hop / block) * (blocks.T @ blocks)


def _rough_spatial_noise(runs: Sequence[LabelledRun]) -> Noise:
    """From differences between scans, which hold little signal and no drift."""
    steps = []
    for run in runs:
        good = run.scans.weights == 1
        steps.append(np.diff(run.scans.change, axis=0)[good[1:] & good[:-1]])
    changes = np.vstack(steps)
    return Noise(changes.T @ changes, len(changes), 0.1)


def _temporal_noise(runs: Sequence[LabelledRun], spatial: Noise) -> Floats:
    """Maximum likelihood in a few whitened directions, which resemble the discriminant ones."""
    every = -(-runs[0].regions.shape[1] // NOISE_DIRECTIONS)
    directions = spatial.whitener(slice(None, None, every))
    series = [(run.scans.change @ directions, run.scans.weights) for run in runs]
    n_scans = sum(max(0, int(np.count_nonzero(weights)) - 1) for _, weights in series) or 1

    def settings(x: Floats) -> Floats:
        x = np.clip(x, [-6, -4, -12], [4, 4, 2])
        return np.array([np.exp(x[0]), expit(x[1]), np.exp(x[2])])

    def cost(x: Floats) -> float:
        filtered = [innovations(*run, settings(x)) for run in series]
        energy = sum(np.einsum("tj,tj->j", white, white) for white, _ in filtered)
        return np.log(energy + 1e-300).mean() + sum(logdet for _, logdet in filtered) / n_scans

    start = np.array([0.0, 0.0, -4.0])
    options = {"xatol": 0.3, "fatol": 1e-4, "initial_simplex": start + np.eye(4, 3)}
    return settings(minimize(cost, start, method="Nelder-Mead", options=options).x)
