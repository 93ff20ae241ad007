"""The files that were there before watching began. Only a series in progress is taken from them."""

import time
from collections.abc import Collection
from dataclasses import dataclass

from streams.errors import InputError
from streams.scanner.formats import header_file, read_file
from streams.scanner.parts import NotReady, Part

# The search goes from the newest file back, and ends at such a pause or so many other files.
PAUSE_SECONDS = 120.0
MAX_OTHER_FILES = 512
# A series counts as in progress if it wrote at a scanner's pace until this long ago.
RECENT_SECONDS = 15.0
SHUFFLE_SECONDS = 5.0


@dataclass(slots=True)
class OldFile:
    """Once `read`, a file with no `key` is no image. `unfinished` ones may yet be any series'."""

    path: str
    modified: float
    read: bool = False
    unfinished: bool = False
    key: str | None = None
    by_name: bool = False
    time: int = 0
    volume_share: float = 0.0


class Backlog:
    def __init__(self, modified: dict[str, float]) -> None:
        units: dict[str, float] = {}
        for path, seconds in sorted(modified.items(), key=lambda item: item[::-1]):
            units[header_file(path)] = seconds
        files = [OldFile(path, seconds) for path, seconds in units.items()]
        self._files = sorted(files, key=lambda file: file.modified)[::-1]
        self._searched: set[str] = set()

    def in_progress(self, known_keys: Collection[str]) -> list[OldFile]:
        """The files of the series that the caller knows to be open, or that was just writing."""
        if not self._files:
            return []
        newest = self._files[0].modified
        found = [file for key in known_keys for file in self._search(key, newest, None)]
        if abs(time.time() - newest) > RECENT_SECONDS:
            return found
        latest = [self._identified(file) for file in self._files[:16]]
        found += [file for file in latest if file.unfinished]
        for key in {file.key for file in latest if file.key and file.key not in self._searched}:
            own = self._search(key, newest, None)
            duration = sum(file.volume_share for file in own)
            if duration and own[-1].modified - own[0].modified >= duration / 3:
                found += own
            else:  # copied, not scanned. If it goes on after all, its next file will tell
                self._searched.remove(key)
        return found

    def before(self, part: Part, modified: float) -> list[OldFile]:
        """The earlier files of the series that a new file continues."""
        is_start = part.time == 0 and part.data.shape[2] == part.slices
        if is_start or part.series.key in self._searched:
            self._searched.add(part.series.key)
            return []
        # Under names that runs share, later numbers are left over from an earlier run.
        return self._search(part.series.key, modified, part.time if part.series.by_name else None)

    def _search(self, key: str, modified: float, below: int | None) -> list[OldFile]:
        """Oldest first. All times are the share's own, as its clock may differ from ours."""
        self._searched.add(key)
        found, others = [], 0
        for file in self._files:
            if modified - file.modified > PAUSE_SECONDS or others > MAX_OTHER_FILES:
                break
            modified = file.modified
            if self._identified(file).key == key and (below is None or file.time < below):
                found.append(file)
                others = 0
            else:
                others += 1
        if found and found[0].by_name:
            # A longer run of the same names leaves files that are older than this run's first.
            start = min(found, key=lambda file: file.time).modified - SHUFFLE_SECONDS
            found = [file for file in found if file.modified >= start]
        return found[::-1]

    def _identified(self, file: OldFile) -> OldFile:
        if not file.read:
            file.read = True
            try:
                parts = read_file(file.path).parts
            except InputError as error:
                file.unfinished = isinstance(error, NotReady)
            else:
                first = parts[0]
                file.key, file.time = first.series.key, first.time or 0
                file.by_name = first.series.by_name
                file.volume_share = (first.tr or 0) * first.data.shape[2] / (first.slices or 64)
        return file
