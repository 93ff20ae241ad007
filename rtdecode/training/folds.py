"""Folds inside the training runs, on which settings are chosen and evidence is calibrated."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rtdecode.arrays import Bools, Ints
from rtdecode.training.data import LabelledRun

MAX_FOLDS = 4


class Folds(NamedTuple):
    """For each run, the fold of every scan and of every step."""

    scan: list[Ints]
    step: list[Ints]
    n_folds: int

    def held_out(self) -> Iterator[tuple[int, int, Bools]]:
        """(fold, run, which of its steps) for every part of a run that a fold holds."""
        for number, folds in enumerate(self.step):
            for fold in np.unique(folds).tolist():
                yield fold, number, folds == fold


def fold_numbers(names: Sequence[str]) -> dict[str, int]:
    return {name: i % MAX_FOLDS for i, name in enumerate(dict.fromkeys(names))}


def make_folds(runs: Sequence[LabelledRun]) -> Folds:
    """By person where there are several, else by run, else by stretches of time."""
    by_person = fold_numbers([run.subject for run in runs])
    if len(by_person) > 1 or len(runs) > 2:
        whole = [
            by_person[run.subject] if len(by_person) > 1 else i % MAX_FOLDS
            for i, run in enumerate(runs)
        ]
        scan = [np.full(len(run.weights), fold) for run, fold in zip(runs, whole, strict=True)]
        step = [np.full(len(run.onset), fold) for run, fold in zip(runs, whole, strict=True)]
        return Folds(scan, step, max(whole) + 1)
    scan, step, parts = [], [], MAX_FOLDS // len(runs)
    for i, run in enumerate(runs):
        cuts = run.onset[np.arange(1, parts) * len(run.onset) // parts]
        scan.append(i * parts + cuts.searchsorted(run.times, side="right"))
        step.append(i * parts + cuts.searchsorted(run.onset, side="right"))
    return Folds(scan, step, MAX_FOLDS)
