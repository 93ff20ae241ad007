"""The two threads behind the event loop: one stores inputs and outputs, and one decodes."""

import contextlib
import queue
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

import msgspec

from replay.recording_writer import RecordingWriter
from rtdecode.service.decoder import Decoder, Outcome
from streams.messages import Cause, Notice, Volume
from streams.sequencer import Entry

BATCH = 256  # items that may share one commit
# How long all must be quiet before tidying. Just after a volume, the next one is furthest off.
IDLE_SECONDS, AFTER_VOLUME_SECONDS = 0.5, 0.01
DISK_CLEAR_SECONDS = 30.0  # small writes may pass on a full disk, so the alarm ends slowly

Batch = list[Entry | Outcome]


class Pipeline:
    """`report(batch, stored)` is called from a thread: entries to acknowledge, outcomes to publish.

    `position`, `seq` and `run_number` are those of the last input and output so far.

    An input is decoded while it is being stored, unless `store_first`. That is for a resumed
    service: if an input is what killed the last one, the next resume must find it and leave it out.

    Waking a thread can cost more than decoding a volume. So a watched volume is stored along with
    its outputs, and the decode thread stores them itself when it has nothing else to do.
    """

    def __init__(
        self,
        decoder: Decoder,
        writer: RecordingWriter | None,
        report: Callable[[Batch, bool], object],
        position: int,
        seq: int,
        run_number: int,
        store_first: bool,
    ) -> None:
        self._decoder, self._writer, self._report = decoder, writer, report
        self._position, self._seq, self._run_number = position, seq, run_number
        self._store_first = store_first
        self._undecoded, self._idle_seconds = 0, IDLE_SECONDS
        self._failed_at = 0.0
        self._alarmed_run: int | None = None
        self._to_store: deque[Entry | Outcome] = deque()
        self._storing = threading.Lock()
        self._calls: queue.SimpleQueue[bool] = queue.SimpleQueue()  # False ends the store thread
        self._to_decode: queue.SimpleQueue[Entry | None] = queue.SimpleQueue()
        self._stopping = False
        threads = ThreadPoolExecutor(2, "rtdecode")
        self.workers: list[Future[None]] = [
            threads.submit(self._store),
            threads.submit(self._decode),
        ]
        threads.shutdown(wait=False)

    def put(self, item: Entry | Outcome) -> None:
        self._to_store.append(item)
        if isinstance(item, Entry) and not self._store_first:
            self._to_decode.put(item)
            if item.on_file:
                return
        self._calls.put(True)

    def commit(self, outcomes: list[Outcome]) -> None:
        """Returns once they are stored and reported."""
        self._to_store.extend(outcomes)
        self._store_all()

    def stop(self) -> None:
        """Ends both threads. Inputs that are stored but not decoded are left for a resume."""
        self._stopping = True
        self._to_decode.put(None)
        self.workers[1].exception()
        self._calls.put(False)
        self.workers[0].exception()

    def _decode(self) -> None:
        while (entry := self._to_decode.get()) is not None and not self._stopping:
            self._to_store.append(self._decoder.handle(entry))
            if self._to_decode.empty() and not self._storing.locked():
                self._store_all()
            self._calls.put(True)

    def _store(self) -> None:
        while self._next_call():
            self._store_all()
        self._store_all()

    def _next_call(self) -> bool:
        if self._writer is not None:
            with contextlib.suppress(queue.Empty):
                return self._calls.get(timeout=self._idle_seconds)
            with self._storing:
                if not (self._undecoded or self._to_store):
                    self._idle_seconds = IDLE_SECONDS
                    self._writer.consolidate()
        return self._calls.get()

    def _store_all(self) -> None:
        with self._storing:
            while count := min(len(self._to_store), BATCH):
                self._commit([self._to_store.popleft() for _ in range(count)])

    def _commit(self, batch: Batch) -> None:
        for item in batch:
            self._number(item)
        failure = self._write(batch)
        notice = self._disk_notice(failure)
        # A click may fit where volumes do not, so nothing counts as stored while the alarm stands.
        self._report(batch, self._writer is not None and self._alarmed_run is None)
        for item in batch:
            if isinstance(item, Entry) and self._store_first:
                self._to_decode.put(item)
        if notice:
            entry = batch[0] if isinstance(batch[0], Entry) else batch[0].entry
            if entry is not None:
                notice.cause = Cause(entry.sender, entry.seq)
            self._commit([Outcome(None, [notice])])

    def _number(self, item: Entry | Outcome) -> None:
        if isinstance(item, Entry):
            self._undecoded += 1
            if isinstance(item.message, Volume):
                self._idle_seconds = AFTER_VOLUME_SECONDS
            if item.message is not None and item.position is None:
                item.position = self._position = self._position + 1
            return
        self._undecoded -= item.entry is not None and not item.resumed
        for output in item.outputs:
            output.run_number = self._run_number = output.run_number or self._run_number
            output.seq = self._seq = self._seq + 1
            output.published = time.time()
            item.frames.append(msgspec.json.encode(output))

    def _write(self, batch: Batch) -> Exception | None:
        if self._writer is None:
            return None
        try:
            with self._writer.transaction(synced=not all(map(_can_be_remade, batch))):
                for item in batch:
                    if isinstance(item, Entry):
                        _write_entry(self._writer, item)
                    else:
                        _write_outcome(self._writer, item)
        except sqlite3.Error as error:
            return error
        return None

    def _disk_notice(self, failure: Exception | None) -> Notice | None:
        now = time.monotonic()
        if failure is not None:
            self._failed_at = now
            if self._alarmed_run != self._run_number:  # a new run ends every alarm
                self._alarmed_run = self._run_number
                text = (
                    f"Inputs are NOT being recorded: {failure}. Free disk space. Decoding goes on."
                )
                return Notice(level="alarm", code="not_recording", text=text)
        elif self._alarmed_run is not None and now - self._failed_at > DISK_CLEAR_SECONDS:
            self._alarmed_run = None
            text = "Recording works again. The inputs in between are missing from it."
            return Notice(level="cleared", code="not_recording", text=text)
        return None


def _can_be_remade(item: Entry | Outcome) -> bool:
    """Whether a resume would make this again, should a power cut take it. No sync is awaited."""
    if isinstance(item, Entry):
        return item.on_file
    return item.entry is not None and item.entry.position is not None


def _write_entry(writer: RecordingWriter, entry: Entry) -> None:
    if entry.message is not None and entry.position is not None:
        writer.add_input(entry.position, entry.arrived, entry.message, entry.frames)
    writer.set_acknowledged(entry.sender, entry.seq)


def _write_outcome(writer: RecordingWriter, outcome: Outcome) -> None:
    position = outcome.entry.position if outcome.entry else None
    for output, frame in zip(outcome.outputs, outcome.frames, strict=True):
        writer.add_output(position, output, frame)
    if position is None:
        return
    writer.set_handled(position, outcome.model)
    if outcome.model is not None and outcome.new_model is not None:
        writer.add_model(outcome.model, outcome.new_model)
    if outcome.checkpoint is not None:
        writer.set_checkpoint(position, outcome.model, outcome.checkpoint)
