"""Finds new and changed files by looking, because a share may send no events."""

import contextlib
import os
import stat
import time
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

BUSY_FOLDERS = 4
QUIET_FOLDERS_PER_LOOK = 8
# Entries per step. A step is short, so that a file which an event announces never waits long.
LISTED_PER_STEP, SWEPT_PER_STEP = 512, 64
# A change within one tick of a folder's clock leaves its time as it was, so look once more.
SECOND_LOOK_SECONDS = 0.02
SWEEP_SHARE, SWEEP_PAUSE_SECONDS = 0.03, 0.05

Signature = tuple[int, int]
Steps = Iterator[list[str]]


def signature(path: str) -> Signature | None:
    """A regular file's modification time and size."""
    try:
        status = os.stat(path)  # noqa: PTH116 (a Path costs more than the call)
    except OSError:
        return None
    return (status.st_mtime_ns, status.st_size) if stat.S_ISREG(status.st_mode) else None


@dataclass
class _Folder:
    changed: int | None = None
    entries: dict[str, Signature | None] = field(default_factory=dict)


class FolderTree:
    """A folder is listed when its own time changes. A slow sweep of every file catches the rest:
    files that are rewritten, and shares whose folder times are coarse or cached.
    """

    def __init__(self, root: str) -> None:
        self._root = root
        self._folders = {root: _Folder()}
        self._busy: deque[str] = deque(maxlen=BUSY_FOLDERS)
        self._quiet: Iterator[str] = iter(())
        self._due: dict[str, list[float]] = {}
        self._listing: Steps | None = None
        self._sweep = self._sweep_forever()
        self._next_sweep = 0.0

    @property
    def is_listing(self) -> bool:
        return self._listing is not None

    def scan(self) -> list[str]:
        """Every file that is new or changed, in one go."""
        return [path for step in self._list_tree(self._root, True) for path in step]

    def signature(self, path: str) -> Signature | None:
        """As last seen."""
        parent, name = os.path.split(path)
        return self._folders[parent].entries.get(name) if parent in self._folders else None

    def notice(self, path: str) -> bool:
        """Takes note of a file that an event named. True if it is new or changed."""
        parent, name = os.path.split(path)
        entries = self._folders.setdefault(parent, _Folder()).entries
        before = entries.get(name)
        entries[name] = signature(path) or before  # a share's hiccup must not make it new
        return entries[name] != before

    def look(self, delay: float) -> list[str]:
        """One short step of searching. A changed folder is listed `delay` seconds later."""
        now = time.monotonic()
        if self._listing is None:
            self._check_folders(now, delay)
            folder = next((path for path, times in self._due.items() if times[0] <= now), None)
            if folder:
                if later := self._due.pop(folder)[1:]:
                    self._due[folder] = later
                self._listing = self._list_tree(folder, False)
        if self._listing is not None:
            found = next(self._listing, None)
            if found is None:
                self._listing = None
            return found or []
        if now < self._next_sweep:
            return []
        found = next(self._sweep)
        self._next_sweep = max(self._next_sweep, now + (time.monotonic() - now) / SWEEP_SHARE)
        return found

    def _check_folders(self, now: float, delay: float) -> None:
        quiet = list(islice(self._quiet, QUIET_FOLDERS_PER_LOOK))
        if len(quiet) < QUIET_FOLDERS_PER_LOOK:
            self._quiet = iter(list(self._folders))
        for path in {self._root, *self._busy, *quiet} & self._folders.keys():
            if (changed := _folder_time(path)) == self._folders[path].changed:
                continue
            self._folders[path].changed = changed
            if path not in self._busy:
                self._busy.append(path)
            first = min(now + delay, self._due.get(path, [now + delay])[0])
            self._due[path] = [first] if delay else [first, now + SECOND_LOOK_SECONDS]

    def _sweep_forever(self) -> Steps:
        while True:
            yield from self._list_tree(self._root, True)
            self._next_sweep = time.monotonic() + SWEEP_PAUSE_SECONDS
            yield []

    def _list_tree(self, top: str, thorough: bool) -> Steps:
        waiting = [top]
        while waiting:
            path = waiting.pop()
            # What cannot be listed is not forgotten, or a share's return would make it all new.
            with contextlib.suppress(OSError):
                yield from self._list(path, thorough, waiting)

    def _list(self, path: str, thorough: bool, subfolders: list[str]) -> Steps:
        """If not `thorough`, only the entries with new names are examined."""
        folder = self._folders.setdefault(path, _Folder())
        if folder.changed is None:
            folder.changed = _folder_time(path)
        known = folder.entries
        # Not a set, which the garbage collector would walk while a volume waits.
        vanished = dict.fromkeys(known if thorough else ())
        with os.scandir(path) as listing:
            while entries := list(islice(listing, SWEPT_PER_STEP if thorough else LISTED_PER_STEP)):
                found = []
                for entry in entries if thorough else [e for e in entries if e.name not in known]:
                    vanished.pop(entry.name, None)
                    if entry.is_dir(follow_symlinks=False):
                        known[entry.name] = None
                        subfolders.append(entry.path)
                    elif self.notice(entry.path):
                        found.append(entry.path)
                yield found
        if len(vanished) < len(known) or path != self._root:  # an empty root may be unmounted
            self._forget(path, vanished)

    def _forget(self, path: str, names: Iterable[str]) -> None:
        for name in names if path in self._folders else ():
            self._folders[path].entries.pop(name, None)
            if (inner := str(Path(path, name))) in self._folders:
                self._forget(inner, set(self._folders[inner].entries))
                del self._folders[inner]


def _folder_time(path: str) -> int | None:
    try:
        return Path(path).stat().st_mtime_ns
    except OSError:
        return None
