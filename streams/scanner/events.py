"""File events from the operating system. They make finding a file faster, never more certain."""

import contextlib
import logging
import os
from enum import Enum, auto
from queue import SimpleQueue
from typing import Any

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver, EventQueue

# Its messages quote folder names, which can hold a patient's.
logging.getLogger("watchdog").setLevel(logging.CRITICAL)


class Change(Enum):
    FOUND = auto()
    WRITTEN = auto()
    CLOSED = auto()
    RENAMED = auto()


CHANGES: dict[type[events.FileSystemEvent], Change] = {
    events.FileCreatedEvent: Change.FOUND,
    events.FileModifiedEvent: Change.WRITTEN,
    events.FileClosedEvent: Change.CLOSED,
    events.FileMovedEvent: Change.RENAMED,
}


class _Shortcut(EventQueue):
    """Hands each event over in the thread that found it, which spares waking another."""

    def __init__(self, handler: events.FileSystemEventHandler) -> None:
        super().__init__()
        self._handler = handler

    def put(self, item: Any, block: bool = True, timeout: float | None = None) -> None:
        if isinstance(item, tuple):
            self._handler.dispatch(item[0])
        else:  # the observer's own signal to stop
            super().put(item, block, timeout)


class FileEvents(events.FileSystemEventHandler):
    def __init__(self) -> None:
        self.queue: SimpleQueue[tuple[str, Change]] = SimpleQueue()
        self._observer: BaseObserver | None = None

    def dispatch(self, event: events.FileSystemEvent) -> None:
        if change := CHANGES.get(type(event)):
            self.queue.put((os.fsdecode(event.dest_path or event.src_path), change))

    def start(self, folder: str) -> None:
        class Direct(Observer):  # type: ignore[valid-type, misc]
            event_queue = _Shortcut(self)

        observer = Direct()
        with contextlib.suppress(OSError):  # such as the system's limit on watches
            observer.schedule(self, folder, recursive=True, event_filter=list(CHANGES))
            observer.start()
            self._observer = observer

    def stop(self) -> None:
        if self._observer:
            self._observer.stop()
            self._observer.join()
            self._observer = None
