"""The evidence seam: log-likelihoods per step and category."""

from dataclasses import fields
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from rtdecode.arrays import Arrays, Floats
from rtdecode.evidence.scans import Scans

T = TypeVar("T")


class Spans(NamedTuple):
    """Consecutive steps. `prior` (steps, categories) is what is believed of each without these
    scans. A row may sum to less than 1, and the remainder is rest."""

    onset: Floats
    end: Floats
    prior: Floats

    def part(self, start: int, stop: int) -> "Spans":
        return Spans(self.onset[start:stop], self.end[start:stop], self.prior[start:stop])


class Verdict(NamedTuple):
    """`trust` falls from 1 to 0 when the scans look nothing like the training scans."""

    log_likelihood: Floats  # (steps, categories)
    trust: float = 1.0


class EvidenceModel(Protocol):
    """Holds no state, so a step can be judged again whenever more is known."""

    lag: int
    projection: Floats  # (regions, directions)

    def judge(self, scans: Scans, n_scans: int, spans: Spans, wanted: slice) -> Verdict:
        """Judges the `wanted` spans from the first `n_scans` scans. The others are context."""

    def category_weights(self) -> Floats:
        """Each region's weight for each category, shape (categories, regions)."""


def fields_to_arrays(instance: Any) -> Arrays:
    """A dataclass of arrays and numbers, for storing."""
    return {field.name: np.asarray(getattr(instance, field.name)) for field in fields(instance)}


def fields_from_arrays(kind: type[T], arrays: Arrays) -> T:
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise ValueError(f"{kind.__name__} holds numbers that are not finite")
    return kind(**{name: array if array.ndim else array.item() for name, array in arrays.items()})
