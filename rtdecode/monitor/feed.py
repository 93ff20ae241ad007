"""Keeps the monitor pages up to date, in the pauses between the service's real work."""

import asyncio
import itertools
import time

import msgspec
from aiohttp import web

from rtdecode.monitor.gateway import MAX_OUTPUTS, news
from rtdecode.monitor.slices import slices
from rtdecode.monitor.sockets import Sockets
from rtdecode.service import Service
from streams.messages import Volume

BEAT_SECONDS = 0.5  # a page that hears nothing for a few of these raises its own alarm
GATHER_SECONDS = 0.03  # tutors get their outputs first, and a burst shares one update
MOST_PAUSES = 8
SLICE_SECONDS = 0.3


class Feed:
    """Each update has the outputs and true labels since the last, and the service's status."""

    def __init__(self, service: Service, sockets: Sockets) -> None:
        self._service, self._sockets = service, sockets
        self._due = asyncio.Event()
        self._n_pages = 0
        self._pacing: asyncio.Task[None] | None = None
        self._volume: Volume | None = None
        self._slices, self._sliced_at = msgspec.Raw(b"[]"), 0.0

    async def socket(self, request: web.Request) -> web.WebSocketResponse:
        async with self._sockets.accept(request, 1024, self._write) as socket:
            self._n_pages += 1
            self._pacing = self._pacing or asyncio.create_task(self._pace())
            try:
                async for _ in socket:
                    pass
            finally:
                self._n_pages -= 1
                if not self._n_pages:
                    self.stop()
        return socket

    def stop(self) -> None:
        if self._pacing:
            self._pacing.cancel()
            self._pacing = None

    async def _pace(self) -> None:
        while True:
            await news(self._service, BEAT_SECONDS)
            for _ in range(MOST_PAUSES):
                await asyncio.sleep(GATHER_SECONDS)
                if not self._service.status().backlog:
                    break
            self._due.set()
            self._due.clear()

    async def _write(self, socket: web.WebSocketResponse) -> None:
        service, log = self._service, self._service.hub.log
        cursor = log.cursor(history=True)
        labels, n_labels, shown = service.labels, 0, None
        while True:
            outputs = [msgspec.Raw(frame) for _, frame in log.read(cursor, MAX_OUTPUTS)]
            update = {"outputs": outputs, "service": service.status(), "monitors": self._n_pages}
            if cursor.after == log.last:  # only now is the page in the run that these belong to
                update["session"] = service.session  # an idle service has published none
                if labels is not service.labels:
                    labels, n_labels = service.labels, 0
                update["labels"] = dict(itertools.islice(labels.items(), n_labels, None))
                n_labels = len(labels)
                if self._latest_slices() is not shown:
                    update["slices"] = shown = self._slices
            await socket.send_str(msgspec.json.encode(update).decode())
            await (self._due.wait() if cursor.after == log.last else asyncio.sleep(GATHER_SECONDS))

    def _latest_slices(self) -> msgspec.Raw:
        volume, now = self._service.latest_volume, time.monotonic()
        if volume is not self._volume and now - self._sliced_at > SLICE_SECONDS:
            self._volume, self._sliced_at = volume, now
            self._slices = msgspec.Raw(msgspec.json.encode(slices(volume) if volume else []))
        return self._slices
