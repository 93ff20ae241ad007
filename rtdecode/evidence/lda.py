"""The paper's imaging evidence: a linear discriminant on each scan, a fixed lag after the step."""

from dataclasses import dataclass

import numpy as np

from rtdecode.arrays import Floats, Ints
from rtdecode.evidence.base import Spans, Verdict
from rtdecode.evidence.scans import EDGE, Scans


def lagged_scans(onset: Floats, end: Floats, tr: float, lag: int) -> tuple[Ints, Ints]:
    """Each step's scans [start, stop): those that it overlaps, shifted by the lag."""
    start = np.floor(onset / tr + EDGE).astype(np.int64) + lag
    return start, np.maximum(np.ceil(end / tr - EDGE).astype(np.int64) + lag, start + 1)


def episode_centred(scans: Scans, start: int, stop: int) -> tuple[slice, Floats]:
    """The paper's baseline, the mean of a whole episode's scans. It sees the future."""
    rows = scans.rows(start, stop)
    change, weights = scans.change[rows], scans.weights[rows]
    return rows, change - weights @ change / (weights.sum() or 1.0)


@dataclass
class Discriminant:
    lag: int
    projection: Floats  # (regions, categories)
    offset: Floats  # (categories,)

    def judge(self, scans: Scans, n_scans: int, spans: Spans, wanted: slice) -> Verdict:
        start, stop = lagged_scans(spans.onset[wanted], spans.end[wanted], scans.tr, self.lag)
        rows = scans.rows(int(start[0]), min(n_scans, int(stop[-1])))
        return Verdict(self._sum(scans, rows, scans.centred[rows], start, stop))

    def in_hindsight(self, scans: Scans, onset: Floats, end: Floats) -> Floats:
        """Judges a finished episode's steps against its own mean."""
        start, stop = lagged_scans(onset, end, scans.tr, self.lag)
        return self._sum(scans, *episode_centred(scans, start[0], stop[-1]), start, stop)

    def category_weights(self) -> Floats:
        return self.projection.T

    def _sum(self, scans: Scans, rows: slice, signal: Floats, start: Ints, stop: Ints) -> Floats:
        index = np.arange(rows.start + scans.first, rows.stop + scans.first)
        totals = np.zeros((len(index) + 1, len(self.offset)))
        per_scan = (signal @ self.projection + self.offset) * scans.weights[rows, None]
        per_scan.cumsum(axis=0, out=totals[1:])
        return totals[index.searchsorted(stop)] - totals[index.searchsorted(start)]
