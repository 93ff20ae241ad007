"""Holds each file back until it is complete."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from streams.errors import InputError
from streams.scanner.events import Change
from streams.scanner.folder import Signature, signature
from streams.scanner.formats import header_file, is_temporary, read_file, voxel_file
from streams.scanner.gathering import Report
from streams.scanner.parts import Blank, Contents, NotReady, Part

# A tail of zeros is slightly doubtful up to this many image rows beyond the longest so far.
SLIGHT_ROWS = 4
# How long a doubtful file must stay as it is.
OVERTAKEN_SECONDS, SLIGHT_SECONDS, GROSS_SECONDS, OPEN_SECONDS = 0.05, 0.5, 2.0, 10.0
# A file that cannot be read is tried less often, then reported, and at last left until it changes.
REST_SECONDS, REPORT_SECONDS, GIVE_UP_SECONDS = 1.0, 10.0, 120.0
REREAD_SECONDS = 0.05
# A file under a temporary name counts as skipped only if it keeps that name for this long.
RENAME_SECONDS = 1.0
MAX_TAILS = 4096


class Arrival(NamedTuple):
    path: str
    parts: list[Part]
    modified: float


@dataclass(slots=True)
class _File:
    voxels: str
    changed: float
    last_change: Change = Change.FOUND
    state: tuple[Signature | None, Signature | None] | None = None
    read_at: float | None = None
    busy_until: float = 0.0
    needed_bytes: int = 0
    tail: int | None = None
    doubt_seconds: float | None = None
    reported: bool = False


class Arrivals:
    """A file's length shows whether it is cut short. One that was created at full size and is
    still being filled shows only as a tail of zeros, which finished files have too.
    """

    def __init__(self, report: Report) -> None:
        self._report = report
        self._files: dict[str, _File] = {}
        self._tails: dict[tuple, tuple[int, int]] = {}
        self._closes_are_reported = False
        self._newest_image = 0
        self._delivered = ("", 0.0)

    def __contains__(self, path: str) -> bool:
        return header_file(path) in self._files

    def put_first(self, unchanged_for: dict[str, float]) -> None:
        """Queues files that were written earlier, with the seconds since."""
        now = time.monotonic()
        earlier = {path: _File(voxel_file(path), now - age) for path, age in unchanged_for.items()}
        self._files = earlier | self._files

    def add(self, path: str, change: Change) -> None:
        header = header_file(path)
        file = self._files.setdefault(header, _File(path, time.monotonic()))
        file.voxels = voxel_file(header)
        self._closes_are_reported |= change is Change.CLOSED
        if path == file.voxels and change is not Change.FOUND:
            file.last_change = change
        file.read_at = None
        if is_temporary(path):
            file.busy_until = time.monotonic() + RENAME_SECONDS
        elif header == self._delivered[0]:  # most likely a late event, so its decoding goes first
            file.busy_until = max(file.busy_until, self._delivered[1] + REREAD_SECONDS)

    def complete(self) -> Iterator[Arrival | None]:
        """Each finished file. None marks a read that gave nothing, so the caller can stop there."""
        for path, file in list(self._files.items()):
            now = time.monotonic()
            if not self._is_worth_reading(path, file, now):
                continue
            try:
                contents = read_file(path)
            except NotReady as problem:
                self._keep_trying(path, file, problem, now)
            except InputError as problem:
                del self._files[path]
                self._report(problem)
            except Exception:
                del self._files[path]  # or it would block every file behind it
                raise
            else:
                if self._is_complete(file, contents, now):
                    del self._files[path]
                    self._delivered = (path, now)
                    yield Arrival(path, contents.parts, _modified(file) / 1e9)
                    continue
            # A large file that keeps changing gets half of the time at most.
            took = time.monotonic() - now
            file.read_at, file.busy_until = now, now + 2 * took if took > REREAD_SECONDS else 0.0
            yield None

    def _is_worth_reading(self, path: str, file: _File, now: float) -> bool:
        still = now - file.changed
        unread_for = now - (file.read_at or 0.0)
        resting = still > REST_SECONDS and file.read_at and file.doubt_seconds is None
        if now < file.busy_until or (resting and unread_for < still / 10):
            return False
        voxels = signature(file.voxels)
        state = (voxels if path == file.voxels else signature(path), voxels)
        if state == (None, None):  # renamed, or the share is about to be missed
            file.read_at, file.doubt_seconds = now, None
            if still > REPORT_SECONDS or is_temporary(path):
                del self._files[path]
            return False
        if state != file.state:
            file.changed = now if file.state else file.changed
            file.state, file.read_at = state, None
            return voxels is None or voxels[1] >= file.needed_bytes
        if file.read_at is None and voxels is not None and voxels[1] >= file.needed_bytes:
            return True
        if file.doubt_seconds is not None and still >= self._wait(file, file.doubt_seconds):
            return True
        # A lock ends, and some writers fill a file, with no change to its time or size.
        return unread_for >= max(REREAD_SECONDS, still / 10)

    def _keep_trying(self, path: str, file: _File, problem: NotReady, now: float) -> None:
        file.needed_bytes, file.doubt_seconds = problem.needed_bytes, None
        if now - file.changed > REPORT_SECONDS and not file.reported:
            file.reported = True
            self._report(problem)
        if now - file.changed > (REPORT_SECONDS if isinstance(problem, Blank) else GIVE_UP_SECONDS):
            del self._files[path]

    def _is_complete(self, file: _File, contents: Contents, now: float) -> bool:
        tail, last = contents.zero_tail, contents.parts[-1]
        if file.tail not in (None, tail):
            file.changed = now
        file.tail = tail
        self._newest_image = max(self._newest_image, _modified(file))
        slot = (last.series, last.place)
        shortest, longest = self._tails.get(slot, (0, 0))
        usual = min(longest, shortest + contents.row_bytes)
        if tail > usual and file.last_change is not Change.RENAMED:
            slight = tail <= longest + SLIGHT_ROWS * contents.row_bytes
            file.doubt_seconds = SLIGHT_SECONDS if slight else GROSS_SECONDS
            if now - file.changed < self._wait(file, file.doubt_seconds):
                return False
        if len(self._tails) > MAX_TAILS:
            del self._tails[next(iter(self._tails))]
        shortest, longest = self._tails.get(slot, (tail, tail))
        self._tails[slot] = min(shortest, tail), max(longest, tail)
        return True

    def _wait(self, file: _File, doubt_seconds: float) -> float:
        if file.last_change is Change.WRITTEN and self._closes_are_reported:
            return OPEN_SECONDS
        # A writer may close a blank file and open it again, so a close settles only a slight doubt.
        if doubt_seconds == SLIGHT_SECONDS and file.last_change is Change.CLOSED:
            return 0.0
        if doubt_seconds == SLIGHT_SECONDS and self._newest_image > _modified(file):
            return OVERTAKEN_SECONDS
        return doubt_seconds


def _modified(file: _File) -> int:
    return max((part[0] for part in file.state or () if part), default=0)
