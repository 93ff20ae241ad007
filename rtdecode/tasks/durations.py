"""The scan-paced task: a state is a category and how many scans it has lasted."""

from collections.abc import Iterator, Sequence

import numpy as np

from rtdecode.arrays import Floats, Ints
from rtdecode.tasks.base import Move, Task

MAX_AGE = 200
# The share of a duration's probability that is kept for lengths unlike any seen in training.
SURPRISE = 0.05

State = tuple[int, int] | None


class Durations(Task):
    """Learns how long each category lasts, and what follows it, from per-scan labels."""

    start = None

    def __init__(self, categories: Sequence[str], runs: Sequence[Ints]) -> None:
        self._categories, n = categories, len(categories)
        lengths: list[list[int]] = [[] for _ in categories]
        # The last row counts how runs begin.
        self._follows = np.full((n + 1, n), 1 / n)
        for labels in runs:
            starts = np.flatnonzero(np.diff(labels, prepend=-2))
            blocks = labels[starts]
            for before, after in zip([n, *blocks], blocks, strict=False):
                if before >= 0 and after >= 0:
                    self._follows[before, after] += 1
            # A run's end cuts its last block short, so that length is left out.
            for category, length in zip(blocks, np.diff(starts), strict=False):
                if category >= 0:
                    lengths[category].append(length)
        np.fill_diagonal(self._follows, 0)
        self._follows /= self._follows.sum(axis=1, keepdims=True)
        self._hazards = [_hazard(np.array(seen or [1])) for seen in lengths]

    def moves(self, state: State) -> Iterator[Move]:
        category, age = state or (-1, 0)
        ending = self._hazards[category][age] if state else 1.0
        for other, name in enumerate(self._categories):
            if other == category:
                older = min(age + 1, len(self._hazards[category]) - 1)
                yield Move((name,), (category, older), 1 - ending)
            else:
                yield Move((name,), (other, 0), ending * self._follows[category, other])

    def describe(self, state: State) -> str:
        return self._categories[state[0]] if state else "start"


def _hazard(lengths: Ints) -> Floats:
    """The chance of ending after each number of scans. The last entry holds from then on."""
    scans = np.arange(1, 4 * lengths.max() + 2)
    width = max(0.3, 1.06 * lengths.std() * len(lengths) ** -0.2)
    values, counts = np.unique(lengths, return_counts=True)
    seen = np.exp(-0.5 * ((scans[:, None] - values) / width) ** 2) @ counts
    rate = 1 / (1 + lengths.mean())
    surprise = SURPRISE + (1 - SURPRISE) / (1 + len(lengths))
    seen *= (1 - surprise) / seen.sum()
    unseen = surprise * (1 - rate) ** (scans - 1)
    hazard = (seen + rate * unseen) / (np.cumsum(seen[::-1])[::-1] + unseen)
    kept = hazard[: min(lengths.max() + 2, MAX_AGE)]
    return np.append(kept, rate)
