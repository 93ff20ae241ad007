"""How far to trust each volume, judged from earlier volumes only."""

import math
from collections import deque

import numpy as np

HEAD_RADIUS_MM = 50.0
HISTORY = 40
MIN_HISTORY = 4
OPENING_LIMIT = 5.0  # DVARS, in percent, that is a spike before the run's own level is known.
LASTING_VOLUMES = 3


def framewise_displacement(motion: list[float], before: list[float]) -> float:
    """Power's measure: summed absolute shifts, with turns as arcs on a 50 mm sphere."""
    steps = [abs(now - then) for now, then in zip(motion, before, strict=True)]
    return sum(steps[:3]) + HEAD_RADIUS_MM * math.radians(sum(steps[3:]))


def trust(value: float, limit: float) -> float:
    """1 up to the limit, a tenth at about 1.5 times it, and 0 from twice it."""
    if value <= limit:
        return 1.0
    return (limit / value) ** 6 if value < 2 * limit else 0.0


def _norm(values: np.ndarray) -> float:
    return math.sqrt(np.einsum("i,i", values, values))  # BLAS would round by its thread count.


class SpikeDetector:
    """Compares each volume with the last good one, so the return from a spike is no spike."""

    def __init__(self, spike_ratio: float) -> None:
        self._ratio = spike_ratio
        self._changes: deque[float] = deque(maxlen=HISTORY)
        self._previous = self._good = np.empty(0)
        self._level = 1.0
        self._alike = 0
        self.settled = False

    def start_from(self, voxels: np.ndarray) -> None:
        self._previous = self._good = voxels
        self._level = _norm(voxels) / 100 or 1.0

    def assess(self, voxels: np.ndarray) -> tuple[float, float]:
        """DVARS, in percent of the first volume's root mean square, and the volume's weight."""
        dvars = change = _norm(voxels - self._previous) / self._level
        limit = self._limit()
        # A change that lasts, as after a movement, becomes the new normal.
        self._alike = self._alike + 1 if dvars <= limit else 1
        if self._good is not self._previous and self._alike < LASTING_VOLUMES:
            change = _norm(voxels - self._good) / self._level
        if dvars > 0:
            self._changes.append(min(dvars, change))
        self._previous = voxels
        if change <= limit:
            self._good, self._alike, self.settled = voxels, 0, True
        return dvars, trust(change, limit)

    def _limit(self) -> float:
        if len(self._changes) < MIN_HISTORY:
            return min([OPENING_LIMIT, *(2 * self._ratio * change for change in self._changes)])
        changes = sorted(self._changes)
        quartile, median = changes[len(changes) // 4], changes[(len(changes) - 1) // 2]
        # With few voxels DVARS is widely spread. Its lower half shows that, and holds no spikes.
        return max(self._ratio * median, median + 5 * self._ratio * (median - quartile))
