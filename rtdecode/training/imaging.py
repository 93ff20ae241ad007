"""Chooses, fits and weighs the imaging evidence by cross-validation inside the training runs."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from rtdecode.arrays import Floats
from rtdecode.evidence.base import EvidenceModel
from rtdecode.evidence.imaging import Imaging
from rtdecode.evidence.patterns import PatternPrior
from rtdecode.evidence.response import ResponseModel
from rtdecode.evidence.shapes import delay_of
from rtdecode.model import uses_feedback
from rtdecode.training.calibration import Calibration, Windows, calibrate, stack
from rtdecode.training.data import LabelledRun, Setup
from rtdecode.training.folds import Folds
from rtdecode.training.lda import case_counts, case_sums, fit_discriminant
from rtdecode.training.sums import total, total_without

SHRINKAGES = (None, 0.3, 0.6)
LONGEST_LAG_SECONDS = 8.0
MAX_LAGS = 9
# Imaging must improve the held-out predictions by this many nats in all to be used.
LEAST_GAIN = 4.0

# (fold left out or None, lag, shrinkage) to an uncalibrated model
ResponseSource = Callable[[int | None, int | None, float | None], ResponseModel]


class Candidate(NamedTuple):
    """`log_likelihoods` are of held-out steps. `build` fits the same settings to every run."""

    log_likelihoods: Floats
    build: Callable[[], EvidenceModel]
    lag: int
    shrinkage: float | None
    calibration: Calibration | None = None


@dataclass
class Choice:
    imaging: Imaging
    notes: list[str]
    log_likelihoods: Floats | None = None  # of held-out steps, weighted
    candidates: dict[str, Candidate] = field(default_factory=dict)
    pattern_prior: PatternPrior | None = None


class Chooser:
    """`guesses` are what clicks alone say of each run's steps."""

    def __init__(
        self, setup: Setup, runs: Sequence[LabelledRun], folds: Folds, guesses: Sequence[Floats]
    ) -> None:
        self._setup, self._runs, self._folds = setup, runs, folds
        self._guess = np.vstack(guesses)
        self._labelled = np.concatenate([run.category for run in runs]) >= 0
        self._truth = np.vstack([run.looks for run in runs]) * self._labelled[:, None]
        config = setup.config
        size = (config.inference.smoothing_lag + 1) * setup.states.operator_length
        self._windows = Windows(runs, guesses, size, uses_feedback(config, setup.states))
        self._lag = None if config.imaging.lag == "auto" else config.imaging.lag
        shrinkage = config.imaging.shrinkage
        self._shrinkages = SHRINKAGES if shrinkage == "auto" else (shrinkage,)

    def choose(self, response: ResponseSource | None) -> Choice:
        candidates = {}
        if response:
            tried = [self._response(response, shrinkage) for shrinkage in self._shrinkages]
            candidates["response"] = self._best(tried)
        if self._setup.config.imaging.method in ("auto", "lda"):
            candidates["lda"] = self._best_discriminant()
        parts = [candidate.log_likelihoods for candidate in candidates.values()]
        weights, posterior = stack(parts, self._guess, self._truth)
        gains = self._log_scores(posterior) - self._log_scores(self._guess)
        scores = (
            f"Inside the training runs, steps taken one at a time were {self._accuracy(posterior)} "
            f"right with imaging and {self._accuracy(self._guess)} right without."
        )
        if gains.sum() < LEAST_GAIN * self._repeats():
            verdict = (
                f"Imaging adds nothing over clicks that these {len(gains):,} steps can show, "
                "so the model ignores it."
            )
            return Choice(Imaging({}, {}), [verdict, scores])
        # The response model stays even at weight 0, since it notices when the signal has gone.
        kept = {
            k: float(w) for k, w in zip(candidates, weights, strict=True) if w or k == "response"
        }
        imaging = Imaging({kind: candidates[kind].build() for kind in kept}, kept)
        return Choice(imaging, [scores], np.tensordot(weights, parts, axes=1), candidates)

    def _repeats(self) -> float:
        """How many steps count as one: the scans of a block share their errors."""
        if not self._setup.config.scan_paced:
            return 1.0
        return len(self._truth) / sum(1 + np.count_nonzero(np.diff(r.category)) for r in self._runs)

    def _response(self, source: ResponseSource, shrinkage: float | None) -> Candidate:
        models = [source(fold, self._lag, shrinkage) for fold in range(self._folds.n_folds)]
        calibration, scores = calibrate(models, self._folds, self._windows)

        def build() -> EvidenceModel:
            return calibration.apply(source(None, self._lag, shrinkage))

        return Candidate(scores, build, models[0].lag, shrinkage, calibration)

    def _best_discriminant(self) -> Candidate:
        longest = math.ceil(LONGEST_LAG_SECONDS / self._setup.tr)
        lags = range(0, longest + 1, math.ceil((longest + 1) / MAX_LAGS))
        middle = [self._shrinkages[len(self._shrinkages) // 2]]
        lag = self._lag
        if lag is None:
            lag = max(lags, key=lambda lag: self._score(self._discriminants(lag, middle)[0]))
        return self._best(self._discriminants(lag, self._shrinkages))

    def _discriminants(self, lag: int, shrinkages: Sequence[float | None]) -> list[Candidate]:
        runs, folds = self._runs, self._folds
        sums = []
        for fold in range(folds.n_folds):
            parts = [
                (run.scans.centred, case_counts(run, step == fold, lag), run.scans.weights)
                for run, step in zip(runs, folds.step, strict=True)
                if (step == fold).any() or run is runs[0]
            ]
            signal, counts, weights = map(np.concatenate, zip(*parts, strict=True))
            sums.append(case_sums(signal, counts, weights, runs[0].percent))

        def candidate(shrinkage: float | None) -> Candidate:
            models = [
                fit_discriminant(total_without(sums, k), lag, shrinkage)
                for k in range(folds.n_folds)
            ]
            scores = [
                models[fold].judge(runs[i].scans, *window).log_likelihood
                for fold, i, scored in folds.held_out()
                for window in self._windows._replace(size=len(scored)).of(i, scored, lag)
            ]
            whole = total(sums)
            return Candidate(
                np.vstack(scores), lambda: fit_discriminant(whole, lag, shrinkage), lag, shrinkage
            )

        return [candidate(shrinkage) for shrinkage in shrinkages]

    def _best(self, candidates: Sequence[Candidate]) -> Candidate:
        return candidates[0] if len(candidates) == 1 else max(candidates, key=self._score)

    def _score(self, candidate: Candidate) -> float:
        posterior = stack([candidate.log_likelihoods], self._guess, self._truth).posterior
        return self._log_scores(posterior).sum()

    def _log_scores(self, posterior: Floats) -> Floats:
        return (self._truth * np.log(posterior + 1e-300)).sum(axis=1)[self._labelled]

    def _accuracy(self, posterior: Floats) -> str:
        hits = posterior.argmax(axis=1) == np.concatenate([run.category for run in self._runs])
        return f"{hits.sum() / max(1, self._labelled.sum()):.0%}"


def describe(imaging: Imaging) -> list[str]:
    notes = []
    for kind, model in imaging.models.items():
        name = "a linear discriminant"
        if isinstance(model, ResponseModel):
            name = f"the response model (half done after {delay_of(model.shape):.1f} s)"
        weight = imaging.weights[kind]
        notes.append(f"Chose {name} with a lag of {model.lag} scans, at weight {weight:.2f}.")
    return notes
