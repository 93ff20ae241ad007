"""Decides which series are runs, and gives one volume per TR from each."""

from collections.abc import Iterable
from dataclasses import dataclass

from streams.messages import Volume
from streams.scanner.gathering import PARTIAL, Gathering, Report, join
from streams.scanner.parts import Part, Role, Series, Skipped, Unsupported

MAX_SERIES = 64
MAX_HELD_BYTES = 2**30
# A corrected copy or later echo stands in for an original that has not come by then.
STAND_IN_SECONDS, STAND_IN_VOLUMES = 5.0, 3
# How long numbered files wait for a lower number: 1 for 0, and any other for 1.
ZERO_SECONDS, FIRST_SECONDS = 1.0, 5.0
# Series of one protocol that start this close, with different filters, are copies of one scan.
TOGETHER_SECONDS = 5.0
PASSED_OVER = {
    Role.ORIGINAL: "a second copy or echo of a run",
    Role.PROCESSED: "a motion-corrected or derived copy of a run",
    Role.LATER_ECHO: "a later echo of a run",
    Role.NOT_MAGNITUDE: "a phase, real or imaginary image",
}


@dataclass(frozen=True, eq=False)
class Run:
    """`name` is opaque, and the same whenever these files are read. Volume `first` has index 0."""

    name: str
    number: int | None
    first: int
    is_run: bool


@dataclass(frozen=True)
class Gathered:
    run: Run
    index: int
    parts: list[Part]

    def volume(self) -> Volume:
        data, affine = join(self.parts)
        tr = self.parts[0].tr
        return Volume(
            index=self.index, series=self.run.name, tr=tr, affine=affine.tolist(), data=data
        )


def series_key(run_name: str) -> str:
    return run_name.partition("-")[0]


class Assembler:
    """Has no clock of its own: `now` is in seconds, from any origin."""

    def __init__(self, report: Report, dummy_volumes: int = 0) -> None:
        self._report, self._dummies = report, dummy_volumes
        self._series: dict[Series, Gathering] = {}  # the most recently active is last
        self._runs: dict[Gathering, Run] = {}
        self._unsettled: dict[Gathering, None] = {}  # with new parts, or waiting on the clock

    def __len__(self) -> int:
        return len(self._series)

    def add(self, parts: Iterable[Part], now: float = 0.0) -> None:
        for part in parts:
            gathering = self._series.pop(part.series, None)
            if gathering and gathering.is_replaced_by(part):
                self._runs.pop(gathering, None)
                gathering = None
            gathering = gathering or Gathering(part.series, self._report, now)
            self._series[part.series] = gathering
            gathering.add(part, now)
            self._unsettled[gathering] = None

    def release(self, now: float = 0.0, final: bool = False) -> list[Gathered]:
        """The volumes that have become whole. If `final`, those of any series, run or not."""
        if not self._unsettled:
            return []
        released = []
        unsettled, self._unsettled = self._unsettled, {}
        for gathering in sorted(unsettled, key=lambda gathering: _rank(gathering.series)):
            if self._series.get(gathering.series) is not gathering:
                continue
            if gathering not in self._runs and self._is_passed_over(gathering, final):
                self._report(Skipped(PASSED_OVER[gathering.series.role]))
                gathering.drop_held()
                continue
            kinds = sum(series.key == gathering.series.key for series in self._series)
            gathering.gather(kinds, now, final)
            if gathering.whole and (run := self._run(gathering, now, final)):
                released += self._indexed(run, gathering)
            if gathering.awaits_the_clock:
                self._unsettled[gathering] = None
            if final and gathering.has_leftovers:
                self._report(Skipped(PARTIAL))
        self._forget_the_oldest()
        return released

    def _is_passed_over(self, gathering: Gathering, final: bool) -> bool:
        return gathering.series.role == Role.NOT_MAGNITUDE or any(
            _is_better(rival.series, gathering.series)
            or (rival in self._runs and _is_same_scan(rival, gathering, live=not final))
            for rival in self._series.values()
        )

    def _run(self, gathering: Gathering, now: float, final: bool) -> Run | None:
        if gathering in self._runs:
            return self._runs[gathering]
        series, lowest = gathering.series, min(gathering.whole)
        if not (final or self._may_start(gathering, now - gathering.first_seen)):
            return None
        name = series.key
        if series.by_name:
            name += f"-{gathering.whole[lowest][0].fingerprint:08x}"
        first = int(series.counted_by_name and lowest > 0)
        for other in self._series.values():
            if other is not gathering and other.held_bytes and not final:
                self._mention_unused(other)
        run = self._runs[gathering] = Run(name, series.number, first, gathering.is_run)
        return run

    def _may_start(self, gathering: Gathering, waited: float) -> bool:
        series, lowest = gathering.series, min(gathering.whole)
        if not gathering.is_run:
            return False
        if series.role != Role.ORIGINAL:
            return waited >= STAND_IN_SECONDS and len(gathering.whole) >= STAND_IN_VOLUMES
        if series.by_name and lowest > 0:
            could_be_first = lowest == 1 and series.counted_by_name
            return waited >= (ZERO_SECONDS if could_be_first else FIRST_SECONDS)
        return True

    def _mention_unused(self, gathering: Gathering) -> None:
        if gathering in self._runs:
            self._report(Skipped(PARTIAL))
        elif not gathering.is_run:
            self._report(Skipped("a series of one volume, such as a localiser or anatomical scan"))

    def _indexed(self, run: Run, gathering: Gathering) -> list[Gathered]:
        taken = gathering.take()
        if taken and taken[0][0] < run.first:
            self._report(Unsupported("a file numbered 0, after number 1 was taken as the first"))
        start = run.first + self._dummies
        return [Gathered(run, time - start, parts) for time, parts in taken if time >= start]

    def _forget_the_oldest(self) -> None:
        while len(self._series) > MAX_SERIES:
            self._runs.pop(self._series.pop(next(iter(self._series))), None)
        held = sum(gathering.held_bytes for gathering in self._series.values())
        for gathering in self._series.values():
            if held <= MAX_HELD_BYTES:
                break
            held -= gathering.held_bytes
            if gathering.held_bytes and gathering.is_run:
                self._report(Unsupported("over 1 GB of slices that make no whole volume"))
            gathering.drop_held()


def _rank(series: Series) -> tuple[Role, float]:
    return series.role, series.echo_time


def _is_better(rival: Series, series: Series) -> bool:
    if rival.key == series.key:
        return _rank(rival) < _rank(series)
    return rival.family == series.family and rival.role < series.role


def _is_same_scan(started: Gathering, newcomer: Gathering, live: bool) -> bool:
    """Copies of one scan get series numbers next to each other."""
    first, second = started.series, newcomer.series
    if first.key == second.key:
        return True
    later_by = (first.number or 0) - (second.number or 0)
    if first.family != second.family or not 0 < abs(later_by) <= 2:
        return False
    if first.role != second.role:
        return later_by > 0  # it stood in for this one
    together = abs(started.first_seen - newcomer.first_seen) < TOGETHER_SECONDS
    return live and together and first.filters != second.filters
