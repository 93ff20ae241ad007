"""The service: joins the socket, the recording, the engine and the folder watcher."""

import asyncio
import contextlib
import importlib
import logging
import time
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any, Self

import msgspec
from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from replay.connection import printable
from rtdecode.model import Model
from rtdecode.service import resume
from rtdecode.service.decoder import Outcome
from rtdecode.service.pipeline import Batch, Pipeline
from rtdecode.service.schedule import RETRY_SECONDS, Schedule
from rtdecode.service.settings import ServiceSettings
from rtdecode.service.status import Status, refusal
from rtdecode.service.watching import watching
from streams.codec import Buffer
from streams.hub import SERVICE, Hub, client_entry, new_entry
from streams.messages import Input, Notice, Session, Volume
from streams.router import Router
from streams.sequencer import Entry

TICK_SECONDS = 0.25
SHUTDOWN_SECONDS = 10.0  # for decoding what has been acknowledged
PRESENT_SECONDS = 3.0

log = logging.getLogger(__name__)


class Receipt(msgspec.Struct):
    """An input has been dealt with. `refusal` says why it changed nothing, if so."""

    sender: str
    seq: int
    stored: bool
    refusal: str | None = None


class Service:
    """Serves within `async with`, on a selector event loop. Call it from that loop only."""

    def __init__(self, model: Model | None = None, settings: ServiceSettings | None = None) -> None:
        self._model = model
        self.settings = settings or ServiceSettings()
        self._receipts: dict[tuple[str, int], asyncio.Future[str | None]] = {}
        self._news = asyncio.Event()
        self._volumes_queued = 0
        self._stopping = False

    async def __aenter__(self) -> Self:
        async with contextlib.AsyncExitStack() as stack:
            settings, self._loop = self.settings, asyncio.get_running_loop()
            self._router = Router(settings.host, settings.port, settings.keys)
            stack.callback(self._router.close)
            self.address = self._router.address
            # BLAS threads only add jitter to sums this small, and their number changes rounding.
            importlib.import_module("scipy.linalg")  # its own BLAS must be loaded to be limited
            stack.enter_context(threadpool_limits(1, "blas"))
            start = await asyncio.to_thread(
                resume.start, self._model, settings.record, self.address
            )
            self._begin(start)
            stack.push_async_callback(self._end)
            # Acks will call the resumed inputs handled, so their outputs must be out first.
            await asyncio.to_thread(self._pipeline.commit, start.unpublished)
            self._router.serve(self.hub)
            if settings.watch is not None:
                watcher = watching(settings, start.volumes, self._offer, self._announce)
                await stack.enter_async_context(watcher)
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    async def serve_until(self, stop: asyncio.Event) -> None:
        """Returns when `stop` is set. Raises if a worker thread has died, which a resume mends."""
        stopped: asyncio.Future[Any] = asyncio.ensure_future(stop.wait())
        workers = [asyncio.wrap_future(worker) for worker in self._pipeline.workers]
        done, _ = await asyncio.wait([stopped, *workers], return_when=asyncio.FIRST_COMPLETED)
        stopped.cancel()
        for finished in done:
            finished.result()

    async def submit(self, message: Input) -> Receipt:
        """Takes an input and waits until it is decoded. One with no `sender` is numbered here."""
        if message.sender:
            entry = client_entry(message)
            while not self.hub.sequencer.offer(entry, time.monotonic()):
                await asyncio.sleep(RETRY_SECONDS)
        else:
            while (numbered := self._offer(message)) is None:
                await asyncio.sleep(RETRY_SECONDS)
            entry = numbered
        sender, refused = self.hub.sequencer.senders[entry.sender], None
        if entry.seq > sender.handled:
            key = (entry.sender, entry.seq)
            refused = await asyncio.shield(self._receipts.setdefault(key, asyncio.Future()))
        return Receipt(entry.sender, entry.seq, sender.stored, refused)

    def receive(self, key: object, send: Callable[[bytes], bool], frames: Sequence[Buffer]) -> None:
        """Speaks the socket's whole protocol over another transport, such as a WebSocket.

        `key` names the connection. `send` queues a frame for it, or returns False if it cannot.
        """
        self.hub.receive(key, send, frames)
        self.hub.flush()

    async def subscribe(
        self, *, history: bool = False, stream: str = "", after: int = 0
    ) -> AsyncIterator[list[bytes]]:
        """Batches of outputs as JSON, after catching up. A slow reader costs nothing."""
        cursor = self.hub.log.cursor(stream, after, history)
        while True:
            if found := self.hub.log.read(cursor, 256):
                yield [frame for _, frame in found]
            else:
                await self._news.wait()

    @property
    def session(self) -> Session | None:
        return self.hub.log.session

    @property
    def latest_volume(self) -> Volume | None:
        return self._tally.volume

    @property
    def labels(self) -> dict[int, str]:
        """The true category of the current run's steps, by index, where the task sent one."""
        return self._tally.labels

    def status(self) -> Status:
        tally, now = self._tally, time.monotonic()
        return Status(
            volume_age=tally.volume_arrived and time.time() - tally.volume_arrived,
            latency=tally.latencies[-1] if tally.latencies else None,
            worst_latency=max(tally.latencies, default=None),
            volumes_lost=tally.volumes_lost,
            input_gaps=self.hub.sequencer.gaps,
            backlog=self.hub.sequencer.queued,
            clients=[p.name for p in self.hub.peers.values() if now - p.heard < PRESENT_SECONDS],
            recording=self._storing,
        )

    def _begin(self, start: resume.Start) -> None:
        self._tally, self._writer = start.tally, start.writer
        self._storing = start.writer is not None
        self.recording = start.writer.path if start.writer else None
        self.hub = Hub(start.log, self._release, start.acked)
        run_number = self.session.run_number if self.session else 0
        self._pipeline = Pipeline(
            start.decoder,
            start.writer,
            self._report,
            start.position,
            start.log.last,
            run_number,
            store_first=bool(start.writer and start.writer.info.resumed),
        )
        self._schedule = Schedule(self._offer, self._announce, lambda: self._volumes_queued > 0)
        if start.latest is not None:
            self._schedule.follow(start.latest)
        self._tick()

    async def _end(self) -> None:
        self._stopping = True
        self._router.stop_reading()
        self._ticker.cancel()
        deadline = time.monotonic() + SHUTDOWN_SECONDS
        while self.hub.sequencer.queued and time.monotonic() < deadline:
            await asyncio.sleep(RETRY_SECONDS)
        await asyncio.to_thread(self._pipeline.stop)
        self._schedule.cancel()
        for receipt in self._receipts.values():
            receipt.cancel()
        if self._writer is not None:
            mid_run = self.session is not None and self.session.phase == "running"
            unfinished = mid_run or self.hub.sequencer.queued > 0
            self._writer.close(finished=not unfinished)
            if unfinished:
                log.info("Stopped in mid-run. The same command resumes it for the next 30 minutes.")

    def _offer(self, message: Input, on_file: bool = False) -> Entry | None:
        """Numbers and queues an input made in this process. None if there is no room now."""
        sender = self.hub.sequencer.senders.get(SERVICE)
        seq = sender.released + 1 if sender else 1
        entry = new_entry(replace(message, sender=SERVICE, seq=seq))
        entry.on_file = on_file
        taken = not self._stopping and self.hub.sequencer.offer(entry, time.monotonic())
        return entry if taken else None

    def _announce(self, notice: Notice) -> None:
        self._pipeline.put(Outcome(None, [notice]))

    def _release(self, entry: Entry) -> None:
        self._volumes_queued += isinstance(entry.message, Volume)
        self._pipeline.put(entry)

    def _report(self, batch: Batch, stored: bool) -> None:
        self._loop.call_soon_threadsafe(self._take, batch, stored)

    def _take(self, batch: Batch, stored: bool) -> None:
        self._storing = stored
        for item in batch:
            if isinstance(item, Entry):
                self.hub.acknowledge(item, stored)
            else:
                self._publish(item)
        self.hub.flush()
        self._news.set()
        self._news.clear()

    def _publish(self, outcome: Outcome) -> None:
        for output, frame in zip(outcome.outputs, outcome.frames, strict=True):
            self.hub.log.append(output, frame)
            if isinstance(output, Notice):
                log.info("%s: %s", output.level.capitalize(), printable(output.text))
        entry = outcome.entry
        if entry is None or outcome.resumed:
            return
        self._volumes_queued -= isinstance(entry.message, Volume)
        self._tally.published(outcome)
        self._schedule.follow(outcome)
        self.hub.finish(entry, refusal(outcome))
        if receipt := self._receipts.pop((entry.sender, entry.seq), None):
            receipt.set_result(refusal(outcome))

    def _tick(self) -> None:
        self._ticker = self._loop.call_later(TICK_SECONDS, self._tick)
        self.hub.tick()
        senders = self.hub.sequencer.senders
        for name, seq in list(self._receipts):
            if name not in senders or seq <= senders[name].handled:  # it fell in a gap
                self._receipts.pop((name, seq)).set_result("It came too late, and was left out.")
