"""What the region-series path and the whole-brain path have in common."""

from typing import NamedTuple, Protocol

import numpy as np

MAX_LOST_SHARE = 0.1  # Of a volume's voxels, before the whole volume is unusable.
MAX_MISSING_SHARE = 0.5  # Of a model's regions, before a run cannot be decoded.


class Reading(NamedTuple):
    """`voxels` are the values that DVARS compares between volumes."""

    regions: np.ndarray
    voxels: np.ndarray
    motion: list[float] | None


class Reducer(Protocol):
    """Built on a run's reference volume. `missing` marks the regions that it cannot measure."""

    missing: np.ndarray

    def read(self, volume: np.ndarray) -> Reading | None:
        """None if the volume is unusable."""
