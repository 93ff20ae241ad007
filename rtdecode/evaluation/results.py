"""What a cross-validation found."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from rtdecode.arrays import Floats
from rtdecode.evaluation.playback import STAGES
from rtdecode.preprocess import Space

CALIBRATION_BINS = 10

# One row for each label that the engine gave to a labelled step.
ANSWER = np.dtype(
    [
        ("imaging", bool),  # false for the clicks-only baseline
        ("stage", np.int8),  # a position in STAGES
        ("truth", np.int16),
        ("category", np.int16),
        ("confidence", float),
        ("ends_turn", bool),
        ("state_right", bool),
        ("delay", float),
        ("progress", float),  # through the task before the step's turn, or else through the episode
        ("episode", np.int32),  # counted from 1 through the person's runs
    ]
)


@dataclass
class Evaluation:
    """Accuracies are fractions of steps, except `provisional`, which is scored at each volume."""

    categories: list[str]
    leave_out: str
    answers: np.ndarray
    source_hits: Counter[str]
    single_scan: dict[str, float]
    notes: Counter[str]
    space: Space
    category_weights: Floats | None  # (categories, regions), averaged over folds

    @property
    def steps(self) -> int:
        return len(self.rows("offline"))

    @property
    def accuracy(self) -> dict[str, float]:
        return {stage: _accuracy(self.rows(stage)) for stage in STAGES}

    @property
    def clicks_only(self) -> dict[str, float]:
        return {stage: _accuracy(self.rows(stage, imaging=False)) for stage in STAGES}

    @property
    def state_accuracy(self) -> dict[str, float]:
        """How often the state after a turn, such as the board, is exactly right."""
        turns = {stage: self.rows(stage)[self.rows(stage)["ends_turn"]] for stage in STAGES[1:]}
        return {stage: _mean(rows["state_right"]) for stage, rows in turns.items()}

    @property
    def calibration_error(self) -> dict[str, float]:
        """The mean gap between confidence and accuracy, over equal-width bins of confidence."""
        errors = {}
        for stage in STAGES:
            rows = self.rows(stage)
            bins = np.minimum(rows["confidence"] * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(
                int
            )
            gaps = np.bincount(bins, rows["confidence"] - (rows["category"] == rows["truth"]))
            errors[stage] = float(abs(gaps).sum() / max(1, len(rows)))
        return errors

    @property
    def delay(self) -> dict[str, float]:
        """Mean seconds from a step's onset to its label."""
        return {stage: _mean(self.rows(stage)["delay"]) for stage in STAGES}

    @property
    def sources(self) -> dict[str, float]:
        return {name: hits / max(1, self.steps) for name, hits in self.source_hits.items()}

    def rows(self, stage: str, imaging: bool = True) -> np.ndarray:
        answers = self.answers
        return answers[(answers["stage"] == STAGES.index(stage)) & (answers["imaging"] == imaging)]

    def confusion(self, stage: str = "smoothed") -> np.ndarray:
        """Counts, with the true category as the row."""
        counts, rows = np.zeros((len(self.categories),) * 2, int), self.rows(stage)
        np.add.at(counts, (rows["truth"], rows["category"]), 1)
        return counts

    def by_episode(self, stage: str = "smoothed") -> dict[int, float]:
        rows = self.rows(stage)
        return {int(n): _accuracy(rows[rows["episode"] == n]) for n in np.unique(rows["episode"])}

    def by_progress(self, stage: str = "smoothed", bins: int = 8) -> dict[float, float]:
        rows = self.rows(stage)
        start = np.minimum(np.floor(rows["progress"] * bins), bins - 1) / bins
        return {float(share): _accuracy(rows[start == share]) for share in np.unique(start)}

    def to_dict(self) -> dict[str, Any]:
        return {
            "steps": self.steps,
            "leave_out": self.leave_out,
            "accuracy": self.accuracy,
            "clicks_only": self.clicks_only,
            "state_accuracy": self.state_accuracy,
            "calibration_error": self.calibration_error,
            "delay": self.delay,
            "sources": self.sources,
            "single_scan": self.single_scan,
            "categories": self.categories,
            "confusion": self.confusion().tolist(),
            "by_episode": self.by_episode(),
            "by_progress": self.by_progress(),
            "notes": dict(self.notes),
        }


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if len(values) else 0.0


def _accuracy(rows: np.ndarray) -> float:
    return _mean(rows["category"] == rows["truth"])
