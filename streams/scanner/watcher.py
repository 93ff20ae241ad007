"""Follows a scanner's export folder, and emits each volume as soon as it is whole."""

import contextlib
import logging
import os
import threading
import time
from collections.abc import Callable, Collection
from pathlib import Path
from queue import Empty

from streams.errors import InputError
from streams.messages import SourceStatus, Volume
from streams.scanner.arrivals import Arrivals
from streams.scanner.assembler import Assembler, series_key
from streams.scanner.backlog import Backlog, OldFile
from streams.scanner.events import Change, FileEvents
from streams.scanner.folder import FolderTree
from streams.scanner.formats import load_readers
from streams.scanner.parts import Blank, Skipped

log = logging.getLogger(__name__)

LOOK_SECONDS = 0.003
# While events work, looking is a safety net, and stays out of the way of decoding.
TRUSTING_LOOK_SECONDS, TRUSTING_DELAY_SECONDS = 0.01, 0.2
TRUSTING_PAUSE_SECONDS = 0.001  # within a listing, so that the thread with the events gets a turn
# Looking rests after each volume, because it would share Python's lock with the decoding.
REST_SECONDS = 0.02
RECONNECT_SECONDS = 0.05
# How far a file's time may be from ours, and still show that it came while the folder was away.
CLOCK_SECONDS = 2.0
START_SECONDS, STOP_SECONDS = 10.0, 2.0
FOLDER, FILE = "export_folder", "export_file"


class Watcher:
    """Calls `emit` from its own thread. It only reads the folder, which need not exist yet.

    Of the files that are there at the start it takes only a series in progress, from its first
    volume: one that goes on, was just writing, or is named in `resume`. Neither the messages nor
    the log hold a path or any text from a header.
    """

    def __init__(
        self,
        folder: str | Path,
        emit: Callable[[Volume | SourceStatus], object],
        *,
        dummy_volumes: int = 0,
        resume: Collection[str] = (),
        events: bool = True,
    ) -> None:
        if dummy_volumes < 0:
            raise InputError(f"The number of dummy volumes cannot be negative ({dummy_volumes}).")
        self._root, self._emit, self._use_events = str(Path(folder).resolve()), emit, events
        self._resume = {series_key(name) for name in resume}
        self._tree = FolderTree(self._root)
        self._events = FileEvents()
        self._arrivals = Arrivals(self._report)
        self._assembler = Assembler(self._report, dummy_volumes)
        self._backlog = Backlog({})
        self._identity: tuple[int, int] | None = None
        self._connected = self._events_work = False
        self._absent_since: float | None = None
        self._alarms: dict[str, str] = {}
        self._logged: set[str] = set()
        self._series = ""
        self._rest_until = 0.0
        self._started, self._stopping = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._watch, name="watcher", daemon=True)

    def start(self) -> None:
        """Returns once the folder has been listed, so that any file written afterwards is new."""
        load_readers()
        self._thread.start()
        self._started.wait(START_SECONDS)

    def stop(self) -> None:
        """Does not wait for long, as a dead share can block a read for minutes."""
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join(STOP_SECONDS)

    def _watch(self) -> None:
        while not self._stopping.is_set():
            try:
                self._step()
            except Exception as error:  # one strange file must not end the scan
                self._started.set()
                # Its text and traceback could quote a path.
                self._alarm(FILE, f"The watcher met an internal error ({type(error).__name__}).")
                self._stopping.wait(RECONNECT_SECONDS)
        self._events.stop()

    def _step(self) -> None:
        if not self._tree.is_listing and not self._is_connected():
            self._stopping.wait(RECONNECT_SECONDS)
            return
        self._take_events()
        self._read_arrivals()
        if time.monotonic() >= self._rest_until:
            self._look()
        self._release()

    def _look(self) -> None:
        found = self._tree.look(TRUSTING_DELAY_SECONDS if self._events_work else 0.0)
        for path in found:
            self._events_work &= path in self._arrivals
            self._arrivals.add(path, Change.FOUND)
        if found:
            self._read_arrivals()

    def _take_events(self) -> None:
        wait = TRUSTING_LOOK_SECONDS if self._events_work else LOOK_SECONDS
        if self._tree.is_listing:
            wait = TRUSTING_PAUSE_SECONDS if self._events_work else 0.0
        wait = max(wait, self._rest_until - time.monotonic())
        with contextlib.suppress(Empty):
            for _ in range(1024):
                path, change = self._events.queue.get(timeout=wait)
                wait, self._events_work = 0, True
                if self._tree.notice(path) or path in self._arrivals:
                    self._arrivals.add(path, change)

    def _read_arrivals(self) -> None:
        for arrival in self._arrivals.complete():
            if self._stopping.is_set():
                return
            if arrival is None:
                continue
            if earlier := self._backlog.before(arrival.parts[0], arrival.modified):
                self._revisit([*earlier, OldFile(arrival.path, arrival.modified)])
                return
            self._assembler.add(arrival.parts, time.monotonic())
            self._release()

    def _revisit(self, files: list[OldFile]) -> None:
        newest = max((file.modified for file in files), default=0.0)
        self._arrivals.put_first({file.path: newest - file.modified for file in files})

    def _release(self) -> None:
        for gathered in self._assembler.release(time.monotonic()):
            try:
                volume = gathered.volume()
            except InputError as problem:
                self._report(problem)
                continue
            self._emit(volume)
            self._rest_until = time.monotonic() + REST_SECONDS
            self._clear(FILE, "Scanner files are being read again.")
            if volume.series != self._series:
                self._resume = {series_key(volume.series)}
                self._series = volume.series
                self._logged.clear()
                size = "×".join(map(str, volume.data.shape))
                log.info("Reading series %s: %s voxels, TR %s s.", volume.series, size, volume.tr)

    def _is_connected(self) -> bool:
        identity = self._folder_identity()
        if identity is None or identity != self._identity:
            self._connected = self._events_work = False
            self._events.stop()
        if identity is None:
            self._absent_since = self._absent_since or time.time()
            self._started.set()
            self._alarm(FOLDER, "The export folder is missing or cannot be read. Waiting for it.")
        elif not self._connected:
            self._connect(identity)
        return self._connected

    def _folder_identity(self) -> tuple[int, int] | None:
        try:
            status = Path(self._root).stat()
            identity = status.st_dev, status.st_ino
            if identity != self._identity or not self._connected:
                with os.scandir(self._root) as listing:
                    empty = next(listing, None) is None
                # An unmounted share leaves an empty folder on another device.
                if empty and self._identity and status.st_dev != self._identity[0]:
                    return identity if os.path.ismount(self._root) else None
        except OSError:
            return None
        return identity

    def _connect(self, identity: tuple[int, int]) -> None:
        at_start = not self._started.is_set() and self._absent_since is None
        if self._use_events:
            self._events.start(self._root)
        since = (self._absent_since or time.time()) - CLOCK_SECONDS
        old = {}
        for path in self._tree.scan():
            if at_start or not _appeared_since(path, since):
                old[path] = (self._tree.signature(path) or (0, 0))[0] / 1e9
            else:
                self._arrivals.add(path, Change.FOUND)
        self._identity, self._connected, self._absent_since = identity, True, None
        self._started.set()
        self._clear(FOLDER, "The export folder can be read again.")
        if old:
            log.info("Left %d earlier files alone, unless their series is in progress.", len(old))
            self._backlog = Backlog(old)
            self._revisit(self._backlog.in_progress(self._resume))

    def _report(self, problem: InputError) -> None:
        if not isinstance(problem, Skipped | Blank):
            self._alarm(FILE, f"Cannot use {problem}.")
        elif str(problem) not in self._logged:
            self._logged.add(str(problem))
            log.info("Skipped %s.", problem)

    def _alarm(self, code: str, text: str) -> None:
        if self._alarms.get(code) != text:
            self._alarms[code] = text
            log.warning("%s", text)
            self._emit(SourceStatus(code=code, text=text))

    def _clear(self, code: str, text: str) -> None:
        if self._alarms.pop(code, None):
            log.info("%s", text)
            self._emit(SourceStatus(code=code, text=text, ok=True))


def _appeared_since(path: str, seconds: float) -> bool:
    """A copy can keep its original's modification time, but not its change time."""
    try:
        status = Path(path).stat()
    except OSError:
        return False
    return seconds <= max(status.st_mtime, status.st_ctime) <= time.time() + CLOCK_SECONDS
