"""Puts a run's volumes in order, preprocesses them, and says how long to wait for missing ones."""

import zlib
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from rtdecode.config import Config
from rtdecode.engine.alarms import Alarms
from rtdecode.model import Model
from rtdecode.preprocess import RunPreprocessor, Scan
from streams.errors import InputError
from streams.messages import Aligned, ServiceInput, Volume

# With this many later volumes in hand, a missing one is given up at once.
REORDER_WINDOW = 64
# Volumes are processed without waiting for the registration once they fill this much memory.
MAX_UNALIGNED_BYTES = 1_000_000_000
MAX_INDEX_JUMP = 5000
TR_TOLERANCE = 0.01

Preprocessor = Callable[..., Any]


class Timer(NamedTuple):
    """Handle `message` once the engine has returned this same timer for `seconds`."""

    seconds: float
    message: ServiceInput
    run_number: int


class Job(NamedTuple):
    """Slow set-up. Call `run` once per `key`, in any thread, and handle what it returns."""

    key: int
    run: Callable[[], Aligned]


class Series:
    """One series' volumes. `next` is the first index that has neither come nor been given up."""

    def __init__(self, first: Volume, model: Model | None, preprocessor: Preprocessor) -> None:
        """Raises InputError if such volumes cannot be used. `first` must still be added."""
        self.name, self.tr = first.series, model.tr if model else first.tr
        self.sender = first.sender
        self.fingerprint: int | None = None
        self._owner = "model" if model else "run"
        space, settings = (model.space, model.config) if model else (None, Config())
        self._start = lambda volume: preprocessor(
            space, settings.preprocess, volume.data, volume.affine
        )
        self._shape = _checked_data(first).shape
        self.next = self.n_arrived = 0
        self.check(first)
        self._preprocessor: RunPreprocessor = self._start(first)
        self._reference = first.index
        self._early: dict[int, Volume] = {}
        self._ready: deque[Volume | None] = deque()
        self._started = self._aligning = False

    @property
    def has_hole(self) -> bool:
        return bool(self._early)

    @property
    def aligning(self) -> bool:
        return self._aligning

    def check(self, volume: Volume) -> None:
        if (shape := _checked_data(volume).shape) != self._shape:
            raise InputError(
                f"Volume {volume.index} has shape {shape}, but the run's volumes have "
                f"{self._shape}."
            )
        if volume.tr and self.tr and abs(volume.tr - self.tr) > TR_TOLERANCE * self.tr:
            raise InputError(
                f"Volume {volume.index} has a TR of {volume.tr:g} s, but the {self._owner}'s is "
                f"{self.tr:g} s. Scan with the same protocol, or fit a model at this TR."
            )
        if volume.index > self.next + MAX_INDEX_JUMP:
            raise InputError(
                f"Volume {volume.index} is over {MAX_INDEX_JUMP:,} past volume {self.next}, which "
                "is due. Volumes count from 0 in each run."
            )

    def add(self, volume: Volume, alarms: Alarms) -> bool:
        """Whether the volume was new, and in time."""
        if volume.index < self.next or volume.index in self._early:
            return False
        if volume.index == 0:
            self.fingerprint = fingerprint(volume)
        self._early[volume.index] = volume
        self.n_arrived = max(self.n_arrived, volume.index + 1)
        self._release()
        if len(self._early) >= REORDER_WINDOW:
            self.skip_hole(alarms)
        return True

    def skip_hole(self, alarms: Alarms) -> None:
        if not self._early:
            return
        resume = min(self._early)
        lost = (
            f"Volume {self.next}"
            if resume == self.next + 1
            else f"Volumes {self.next} to {resume - 1}"
        )
        alarms.warn("volume_lost", f"{lost} did not come in time. Decoding goes on without.")
        self._ready.extend([None] * (resume - self.next))
        self.next = resume
        self._release()

    def alignment_job(self, run_number: int) -> Job | None:
        preprocessor = self._preprocessor

        def register() -> Aligned:
            try:
                return Aligned(run_number=run_number, matrix=preprocessor.align().tolist())
            except InputError as error:
                return Aligned(run_number=run_number, error=str(error))

        return Job(run_number, register) if self._aligning else None

    def aligned(self, matrix: list[list[float]] | None) -> None:
        """Without a matrix, preprocessing registers the run itself."""
        if self._aligning and matrix:
            self._preprocessor.set_alignment(matrix)
        self._aligning = False

    def scans(self, alarms: Alarms) -> Iterator[tuple[Volume, Scan] | None]:
        """Every scan that can be made now, in order. A lost volume gives None."""
        while self._ready and not self._aligning:
            volume = self._ready.popleft()
            if volume is None:
                yield None
                continue
            scan = self._preprocessor.process(volume.data)
            if problem := self._preprocessor.problem:
                alarms.sound("unusable_volumes", problem)
            else:
                alarms.clear("unusable_volumes", "The volumes can be used again.")
            if missing := self._preprocessor.missing_regions:
                alarms.once(
                    "warning",
                    "missing_regions",
                    f"{missing} of the model's regions have no signal in this run, and are left "
                    "out.",
                )
            yield volume, scan

    def _release(self) -> None:
        while volume := self._early.pop(self.next, None):
            if not self._started:
                self._begin_with(volume)
            self._ready.append(volume)
            self.next += 1
            if len(self._ready) * volume.data.nbytes > MAX_UNALIGNED_BYTES:
                self._aligning = False

    def _begin_with(self, volume: Volume) -> None:
        # The reference is the earliest volume, whichever came first.
        if volume.index != self._reference:
            with suppress(InputError):
                self._preprocessor = self._start(volume)
        self._started, self._aligning = True, self._preprocessor.needs_alignment


def fingerprint(volume: Volume) -> int:
    return zlib.crc32(_checked_data(volume).astype(np.float32).tobytes())


def begins_anew(volume: Volume, known: int | None) -> bool:
    """Whether this is another scan's first volume, under the name of a series that we know."""
    return volume.index == 0 and known is not None and fingerprint(volume) != known


def _checked_data(volume: Volume) -> np.ndarray:
    data = volume.data
    if not (isinstance(data, np.ndarray) and data.ndim == 3 and data.dtype.kind in "iuf"):
        raise InputError(f"Volume {volume.index} is not a 3-D array of real numbers.")
    return data
