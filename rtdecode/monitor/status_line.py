"""One line at the bottom of the terminal that says how the run is going."""

import asyncio
import contextlib
import logging
import shutil
import sys
import threading
from collections.abc import AsyncIterator

from rich.cells import cell_len, set_cell_size

from rtdecode.monitor.standing import Standing, standing
from rtdecode.service import Service

REFRESH_SECONDS = 0.5


def describe(now: Standing) -> str:
    """What matters most comes first, since a narrow terminal cuts the rest."""
    session, state, service = now.session, now.state, now.service
    parts = [f"ALARM {alarm.code.replace('_', ' ')}" for alarm in now.alarms]
    running = bool(session and session.phase == "running")
    if session and session.phase != "idle":
        name = f"{session.participant} {session.run}".strip() or f"Run {session.run_number}"
        parts.append(name[:24] if running else f"{name[:24]} {session.phase}")
    else:
        parts.append("Waiting for a run")
    if running and state and state.category:
        parts.append(f"{state.category} {state.confidence:.0%}" + " (degraded)" * state.degraded)
    if running and now.quality and service.volume_age is not None:
        parts.append(f"vol {now.quality.index}, {service.volume_age:.1f} s ago")
        if service.latency is not None:
            parts.append(f"{service.latency * 1e3:.0f} ms")
    if gaps := service.volumes_lost + service.input_gaps:
        parts.append(f"gaps {gaps}")
    if now.strategy:
        parts.append(f"trial {now.strategy.trial}")
    parts.append(f"clients {sum(map(bool, service.clients))}")
    return "".join(letter if letter.isprintable() else "?" for letter in " | ".join(parts))


@contextlib.asynccontextmanager
async def status_line(service: Service) -> AsyncIterator[None]:
    """A companion of a service. It writes nothing unless standard error is a terminal."""
    if not sys.stderr.isatty():
        yield
        return
    line = _Line()
    refreshing = asyncio.create_task(_refresh(service, line))
    for handler in logging.root.handlers:
        handler.addFilter(line.make_way)
    try:
        yield
    finally:
        refreshing.cancel()
        line.close()
        for handler in logging.root.handlers:
            handler.removeFilter(line.make_way)


async def _refresh(service: Service, line: "_Line") -> None:
    while True:
        await asyncio.sleep(REFRESH_SECONDS)
        # In a thread, because a terminal blocks while it is paused or its text is being selected.
        await asyncio.to_thread(line.show, describe(standing(service)))


class _Line:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._width, self._closed = 0, False

    def show(self, text: str) -> None:
        with self._lock:
            if not (self._closed and text):
                room = shutil.get_terminal_size().columns - 1
                covered, self._width = self._width, min(cell_len(text), room)
                sys.stderr.write(f"\r{set_cell_size(text, min(max(covered, self._width), room))}\r")
                sys.stderr.flush()

    def make_way(self, _: logging.LogRecord) -> bool:
        self.show("")
        return True

    def close(self) -> None:
        self._closed = True
        self.show("")
