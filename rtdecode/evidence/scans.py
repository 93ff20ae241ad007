"""A run's region signals against a causal baseline."""

import math

import numpy as np

from rtdecode.arrays import Floats

LIVE_CAPACITY = 2048
# Clicks are timed to about a millisecond, so a step this close to a scan's edge does not cross it.
EDGE = 1e-6
# A change this many times the usual one between scans is a new level, and not a response.
JUMP = 3.0


def scans_through(seconds: float, tr: float) -> int:
    """How many scans have begun by then."""
    return math.ceil(seconds / tr - EDGE)


def has_levels(regions: Floats, weights: Floats) -> bool:
    """Whether a run is raw signal, with levels to take percent change from, and not de-meaned."""
    good = regions[weights == weights.max()]
    used = good.any(axis=0)
    return bool((good.mean(axis=0) > 3 * good.std(axis=0))[used].sum() > 0.9 * used.sum())


class Scans:
    """Holds the latest scans, from index `first` up to `count`.

    `change` is each region's change from the run's first good scan: in percent, or in the data's
    own units where they have no level. `centred` is that less its running mean.
    """

    def __init__(
        self, n_regions: int, tr: float, percent: bool, capacity: int = LIVE_CAPACITY
    ) -> None:
        self.tr, self.first, self.count = tr, 0, 0
        self.change = np.empty((capacity, n_regions))
        self.centred = np.empty((capacity, n_regions))
        self.weights = np.empty(capacity)
        self._percent = percent
        self._reference: tuple[Floats, Floats] | None = None
        self._latest: Floats = np.zeros(n_regions)
        self._usual_step, self._after_spike = 0.0, False
        self._mean, self._total_weight = np.zeros(n_regions), 0.0

    @classmethod
    def whole_run(cls, regions: Floats, weights: Floats, tr: float, percent: bool) -> "Scans":
        scans = cls(regions.shape[1], tr, percent, len(regions))
        for values, weight in zip(regions, weights.tolist(), strict=True):
            scans.add(values, weight)
        return scans

    def add(self, regions: Floats | None, weight: float) -> None:
        """Takes the next scan. A lost one has no regions."""
        if self.count - self.first == len(self.weights):
            self._drop_older_half()
        row = self.count - self.first
        self.count += 1
        if self._reference is None and regions is not None and weight >= 0.5:
            scale = np.divide(100, regions, out=np.zeros_like(regions), where=regions > 0)
            self._reference = regions.copy(), scale if self._percent else np.ones_like(regions)
        self._after_spike |= regions is not None and weight < 1
        if self._reference is None or regions is None or weight <= 0:
            self.change[row] = self.centred[row] = self.weights[row] = 0
            return
        level, scale = self._reference
        change = np.multiply(regions - level, scale, out=self.change[row])
        if weight == 1:
            self._bridge_jump(change)
        self._total_weight += weight
        self._mean += (change - self._mean) * (weight / self._total_weight)
        np.subtract(change, self._mean, out=self.centred[row])
        self.weights[row] = weight

    def rows(self, start: int, stop: int) -> slice:
        """The rows of those scans in [start, stop) that are held."""
        start = min(max(start, self.first), self.count)
        return slice(start - self.first, max(start, min(stop, self.count)) - self.first)

    def times(self, rows: slice) -> Floats:
        """The middle of each scan, in seconds."""
        return (np.arange(rows.start, rows.stop) + (self.first + 0.5)) * self.tr

    def _bridge_jump(self, change: Floats) -> None:
        """If a spike left the signal at another level, moves the baseline there."""
        step = change - self._latest
        size = float(step @ step)
        if self._after_spike and size > JUMP**2 * self._usual_step > 0:
            assert self._reference
            level, scale = self._reference
            level += np.divide(step, scale, out=np.zeros_like(step), where=scale > 0)
            change -= step
        else:
            self._usual_step += (size - self._usual_step) * (0.1 if self._usual_step else 1.0)
        self._latest, self._after_spike = change.copy(), False

    def _drop_older_half(self) -> None:
        half = len(self.weights) // 2
        for array in (self.change, self.centred, self.weights):
            array[:-half] = array[half:]
        self.first += half
