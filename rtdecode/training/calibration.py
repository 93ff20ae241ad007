"""Scores evidence models on steps that they were not fitted to, and scales them to match."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize, minimize_scalar

from rtdecode.arrays import Bools, Floats, softmax
from rtdecode.evidence.base import Spans
from rtdecode.evidence.noise import whiten
from rtdecode.evidence.response import Amplitudes, ResponseModel
from rtdecode.evidence.scans import scans_through
from rtdecode.evidence.shapes import binned_design, collapse
from rtdecode.inference import forward_backward
from rtdecode.model import Model
from rtdecode.training.data import LabelledRun, per_run
from rtdecode.training.folds import Folds

# Evidence may be strengthened a little, but a few perfect folds do not justify more.
MAX_WEIGHT = 1.3


@dataclass
class Calibration:
    """Patterns fitted to noisy scans look larger, and their noise smaller, than they will later."""

    shared_gain: float
    contrast_gain: float
    spread: float
    step_variance: float | None = None

    def patterns(self, fitted: Floats) -> Floats:
        shared = fitted.mean(axis=0)
        return self.shared_gain * shared + self.contrast_gain * (fitted - shared)

    def apply(self, model: ResponseModel) -> ResponseModel:
        return replace(
            model,
            projection=model.projection / self.spread,
            means=self.patterns(model.means) / self.spread,
            step_variance=self.step_variance
            or model.step_variance * (self.contrast_gain / self.spread) ** 2,
        )


class Windows(NamedTuple):
    """Cuts runs up as the live decoder sees them, `size` steps at a time.

    `guesses` are what clicks alone say of each run's steps. With `feedback`, earlier steps are
    known instead, as committed ones nearly are.
    """

    runs: Sequence[LabelledRun]
    guesses: Sequence[Floats]
    size: int
    feedback: bool

    def of(self, number: int, scored: Bools, lag: int) -> Iterator[tuple[int, Spans, slice]]:
        """(scans, spans, wanted) for the scored steps of one run."""
        run, steps, prior = self.runs[number], np.flatnonzero(scored), self.guesses[number].copy()
        known = 0
        for start in range(steps[0], steps[-1] + 1, self.size):
            if self.feedback:
                prior[known:start], known = run.looks[known:start], start
            wanted = slice(start, min(start + self.size, steps[-1] + 1))
            n_scans = scans_through(run.end[wanted][-1], run.tr) + lag
            yield n_scans, Spans(run.onset, run.end, prior), wanted


def calibrate(
    models: Sequence[ResponseModel], folds: Folds, windows: Windows
) -> tuple[Calibration, Floats]:
    """`models[k]` has not seen fold k. Also returns every step's log-likelihoods."""
    calibration = _gains(models, windows.runs, folds)
    models = [calibration.apply(model) for model in models]
    found: list[tuple[ResponseModel, Amplitudes, Floats]] = []
    for fold, number, scored in folds.held_out():
        model, run = models[fold], windows.runs[number]
        for n_scans, spans, wanted in windows.of(number, scored, model.lag):
            amplitudes = model.amplitudes(run.scans, n_scans, spans, wanted)
            found.append((model, amplitudes, run.looks[wanted] @ model.means))
    calibration.step_variance = _step_variance(found)
    log_likelihoods = [
        replace(model, step_variance=calibration.step_variance).log_likelihood(amplitudes)
        for model, amplitudes, _ in found
    ]
    return calibration, np.vstack(log_likelihoods)


def _gains(
    models: Sequence[ResponseModel], runs: Sequence[LabelledRun], folds: Folds
) -> Calibration:
    """Regresses held-out projections on the shared and the contrasting part of their prediction."""
    xx, xy, roughness, count = np.zeros((2, 2)), np.zeros(2), 0.0, 0
    for fold, number, _ in folds.held_out():
        model, run = models[fold], runs[number]
        rows = (folds.scan[number] == fold) & (run.scans.weights > 0)
        design = binned_design(run.times, run.spans) @ collapse(model.shape, len(model.means))
        design = whiten(design, run.scans.weights, model.noise)[rows]
        seen = whiten(run.scans.change @ model.projection, run.scans.weights, model.noise)[rows]
        shared = design.sum(axis=1, keepdims=True) * model.means.mean(axis=0)
        parts = np.array([shared.ravel(), (design @ model.means - shared).ravel()])
        xx, xy = xx + parts @ parts.T, xy + parts @ seen.ravel()
        # Differences leave out the slow part, which is the steps' own variation.
        differences = np.diff(seen - design @ model.means, axis=0)
        roughness, count = roughness + (differences**2).sum() / 2, count + differences.size
    gains = np.clip(np.linalg.solve(xx + 1e-9 * np.eye(2), xy), 0.01, 1.5)
    return Calibration(gains[0], gains[1], float(np.sqrt(roughness / count)) if roughness else 1.0)


def _step_variance(found: Sequence[tuple[ResponseModel, Amplitudes, Floats]]) -> float:
    """By how much amplitudes miss their category's mean, beyond what scan noise explains."""
    precisions, misses = [], []
    for model, (precision, weighted_mean, _), expected in found:
        contrasts = slice(max(1, len(model.means) - 1))
        precisions.append(precision[:, contrasts].ravel())
        misses.append((weighted_mean - precision * expected)[:, contrasts].ravel())
    precision, miss = np.concatenate(precisions), np.concatenate(misses)
    variance = found[0][0].step_variance
    for _ in range(8):
        blur = 1 / (1 + precision * variance) ** 2
        variance = max(1e-9, float(blur @ (miss**2 - precision) / (blur @ precision**2 + 1e-300)))
    return float(variance)


class Stack(NamedTuple):
    weights: Floats
    posterior: Floats  # (steps, categories)


def stack(log_likelihoods: Sequence[Floats], guess: Floats, truth: Floats) -> Stack:
    """The weights, from 0 up, at which the evidence best predicts `truth` beyond `guess`."""
    parts, log_guess = np.array(log_likelihoods), np.log(guess + 1e-300)
    parts -= parts.mean(axis=2, keepdims=True)
    unit = np.maximum(parts.std(axis=(1, 2)), 1.0)
    parts /= unit[:, None, None]

    def cost(weights: Floats) -> tuple[float, Floats]:
        posterior = softmax(log_guess + np.tensordot(weights, parts, axes=1))
        loss = -(truth * np.log(posterior + 1e-300)).sum()
        return loss, np.tensordot(
            parts, posterior * truth.sum(axis=1, keepdims=True) - truth, axes=2
        )

    bounds = [(0, MAX_WEIGHT * u) for u in unit]
    best = minimize(cost, np.full(len(parts), 0.5), jac=True, method="L-BFGS-B", bounds=bounds).x
    return Stack(best / unit, softmax(log_guess + np.tensordot(best, parts, axes=1)))


def sequence_weight(model: Model, log_likelihoods: Floats, runs: Sequence[LabelledRun]) -> float:
    """How much to weaken the imaging evidence, where neighbouring steps share their errors.

    A path multiplies its steps' evidence as if they were independent.
    """
    episodes = [
        (model.timing.likelihoods((run.end - run.onset)[steps]), imaging[steps])
        for run, imaging in zip(runs, per_run(log_likelihoods, runs), strict=True)
        for steps in run.episodes()
    ]
    truth = np.vstack([run.looks * (run.category[:, None] >= 0) for run in runs])

    def cost(weight: float) -> float:
        rows = (model.evidence.rows(model.evidence.joint(t, weight * i)) for t, i in episodes)
        posteriors = np.vstack([forward_backward(model.graph, r, finished=False) for r in rows])
        return -(truth * np.log(model.states.category_probabilities(posteriors) + 1e-300)).sum()

    return float(minimize_scalar(cost, bounds=(0, 1), options={"xatol": 0.03}).x)
