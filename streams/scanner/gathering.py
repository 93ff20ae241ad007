"""Gathers the parts of one series into whole volumes, each once."""

from collections.abc import Callable

import numpy as np

from streams.errors import InputError
from streams.nifti import MAX_VOLUMES
from streams.scanner.geometry import stack
from streams.scanner.numbering import Numbering, Place
from streams.scanner.parts import Part, Series, Skipped, Unsupported, check_shape

Report = Callable[[InputError], None]
PARTIAL = "a partial volume, as an aborted run leaves"


class Gathering:
    """`whole` maps a volume's number to its parts, until the caller takes them."""

    def __init__(self, series: Series, report: Report, now: float) -> None:
        self.series = series
        self.first_seen = now
        self.whole: dict[int, list[Part]] = {}
        self.held_bytes = 0
        self._report = report
        self._proven = False
        self._numbering = Numbering()
        self._unplaced: list[Part] = []
        self._partial: dict[int, dict[Place, Part]] = {}
        self._finished: dict[int, int] = {}
        self._shape: tuple[int, ...] | None = None

    @property
    def is_run(self) -> bool:
        return self._proven or self._numbering.repeated

    @property
    def awaits_the_clock(self) -> bool:
        return self.is_run and (bool(self.whole) or self._numbering.slices is None)

    @property
    def has_leftovers(self) -> bool:
        return bool(self._partial or self._unplaced)

    def is_replaced_by(self, part: Part) -> bool:
        """Whether a new run is writing over this one's file names."""
        earlier = self._finished.get(part.time) if part.time is not None else None
        return self.series.by_name and earlier not in (None, part.fingerprint)

    def add(self, part: Part, now: float) -> None:
        self._proven |= part.is_run
        self._numbering.observe(part, now)
        self._unplaced.append(part)
        self.held_bytes += part.data.nbytes

    def drop_held(self) -> None:
        self._unplaced, self._partial, self.whole, self.held_bytes = [], {}, {}, 0

    def gather(self, kinds: int, now: float, final: bool) -> None:
        self._numbering.settle(now)
        if final:
            self._numbering.finish(self._unplaced)
        # If the newest part cannot be placed, nothing new was learned about the others.
        if not self._unplaced or self._numbering.time(self._unplaced[-1], kinds) is None:
            return
        parts, self._unplaced = self._unplaced, []
        touched = set()
        for part in parts:
            if (time := self._numbering.time(part, kinds)) is None:
                self._unplaced.append(part)
            elif self._place(part, time):
                touched.add(time)
            else:
                self.held_bytes -= part.data.nbytes
        for time in touched:
            members = list(self._partial[time].values())
            if members[0].data.shape[2] > 1 or len(members) >= (self._numbering.slices or 1):
                self.whole[time] = members
                self._finished[time] = members[0].fingerprint
                del self._partial[time]

    def take(self) -> list[tuple[int, list[Part]]]:
        """The whole volumes in order, without any that is smaller than the series' first."""
        taken, self.whole = sorted(self.whole.items()), {}
        self.held_bytes -= sum(part.data.nbytes for _, parts in taken for part in parts)
        self._shape = self._shape or max((shape_of(parts) for _, parts in taken), default=None)
        kept = [(time, parts) for time, parts in taken if shape_of(parts) == self._shape]
        if len(kept) < len(taken):
            self._report(Skipped(PARTIAL))
        return kept

    def _place(self, part: Part, time: int) -> bool:
        if not 0 <= time < MAX_VOLUMES:
            self._report(Unsupported(f"a volume number outside the limits of 1 to {MAX_VOLUMES:,}"))
            return False
        if time in self._finished:
            return False
        earlier = self._partial.setdefault(time, {}).setdefault(part.place, part)
        if earlier.fingerprint != part.fingerprint:
            self._report(
                Unsupported(
                    "different images with the same series, volume, echo and position. "
                    "Export one reconstruction only"
                )
            )
        return earlier is part


def shape_of(parts: list[Part]) -> tuple[int, ...]:
    return (*parts[0].data.shape[:2], sum(part.data.shape[2] for part in parts))


def join(parts: list[Part]) -> tuple[np.ndarray, np.ndarray]:
    """The voxels and affine of a whole volume."""
    first = parts[0]
    if len(parts) == 1:
        return first.data, first.affine
    check_shape(*shape_of(parts))
    axes = np.array([part.affine[:3, :2] for part in parts])
    sizes = {part.data.shape for part in parts}
    if sizes != {(*first.data.shape[:2], 1)} or np.ptp(axes, axis=0).max() > 0.01:
        raise Unsupported("slices that differ in size or orientation")
    order, affine = stack(first.affine, [part.affine[:3, 3] for part in parts])
    return np.concatenate([parts[place].data.T for place in order]).T, affine
