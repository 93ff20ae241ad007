"""The model as it applies to the person in the scanner."""

from dataclasses import replace

import numpy as np

from rtdecode.arrays import Arrays, Floats
from rtdecode.evidence.base import Spans
from rtdecode.evidence.response import ResponseModel
from rtdecode.evidence.scans import Scans
from rtdecode.evidence.shapes import N_BINS, best_shape
from rtdecode.evidence.timing import log_seconds
from rtdecode.model import Model


class Person:
    """With a group's model, `imaging` and `timing` adapt to the steps that are committed.

    `learned` holds all that they have learned, as sums whose size is fixed.
    """

    def __init__(self, model: Model, learned: Arrays | None = None) -> None:
        self.model = model
        self.reset(learned or {})

    def reset(self, learned: Arrays) -> None:
        self.learned, self.imaging, self.timing = (
            dict(learned),
            self.model.imaging,
            self.model.timing,
        )
        if "counts" in learned:
            self._refit_timing()
        if "xx" in learned:
            self._refit_patterns()

    def learn_durations(self, durations: Floats, looks: Floats) -> None:
        """`looks` is P(context, look) of each step."""
        if self.model.timing_prior:
            totals = np.tensordot(log_seconds(durations), looks, axes=1)
            self._add(counts=looks.sum(axis=0), totals=totals)
            self._refit_timing()

    def learn_scans(self, scans: Scans, start: int, stop: int, spans: Spans) -> None:
        """Learns from scans [start, stop), which only the committed `spans` have affected."""
        rows = scans.rows(start, stop)
        if self.model.pattern_prior and rows.stop > rows.start:
            xx, xy = self.model.pattern_prior.sums(self._group.noise, scans, start, stop, spans)
            self._add(xx=xx, xy=xy, n_scans=np.array(scans.weights[rows].sum()))
            self._refit_patterns()

    def learn_shape(self) -> None:
        """Slower than the other updates, so it is left for the end of an episode."""
        if "xx" in self.learned:
            sums = self.learned["xx"], self.learned["xy"], float(self.learned["n_scans"])
            self.learned["shape"] = best_shape(*sums, self._group.shape)
            self._refit_patterns()

    def warm_up(self) -> None:
        if prior := self.model.pattern_prior:
            n = N_BINS * len(prior.mean)
            best_shape(np.eye(n), np.ones((n, 1)), 1.0, None)

    @property
    def _group(self) -> ResponseModel:
        group = self.model.imaging.models["response"]
        assert isinstance(group, ResponseModel)
        return group

    def _add(self, **sums: Floats) -> None:
        for name, value in sums.items():
            self.learned[name] = self.learned.get(name, 0.0) + value

    def _refit_timing(self) -> None:
        assert self.model.timing_prior
        self.timing = self.model.timing_prior.given(self.learned["counts"], self.learned["totals"])

    def _refit_patterns(self) -> None:
        assert self.model.pattern_prior
        shape = self.learned.get("shape", self._group.shape)
        xx, xy = self.learned["xx"], self.learned["xy"]
        adapted = self.model.pattern_prior.adapted(self._group, shape, xx, xy)
        self.imaging = replace(self.imaging, models=self.imaging.models | {"response": adapted})
