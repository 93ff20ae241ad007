"""Starts a recording, or finds the one that a crash left open and rebuilds the engine from it."""

import contextlib
import logging
import sqlite3
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

import msgspec

from replay.recording import SUFFIX, Info, Recording
from replay.recording_writer import RecordingWriter
from rtdecode.engine import Engine
from rtdecode.model import Model
from rtdecode.service.decoder import Decoder, Outcome, fault
from rtdecode.service.status import Tally
from streams.errors import InputError
from streams.messages import Cause, Notice, Output, Steps, Volume
from streams.output_log import RECENT_OUTPUTS, OutputLog
from streams.sequencer import MAX_SENDERS, Entry

RECENT_SECONDS = 30 * 60
MAX_ATTEMPTS = 2  # resumes that may die on one input before it is left out

log = logging.getLogger(__name__)


@dataclass
class Start:
    """What a service begins with. `unpublished` are outcomes that it must store and publish.

    `volumes` holds the series and index of each volume that the resumed run already has.
    """

    decoder: Decoder
    log: OutputLog
    writer: RecordingWriter | None = None
    tally: Tally = field(default_factory=Tally)
    position: int = 0
    acked: dict[str, int] = field(default_factory=dict)
    volumes: set[tuple[str, int]] = field(default_factory=set)
    unpublished: list[Outcome] = field(default_factory=list)
    latest: Outcome | None = None


def start(model: Model | None, folder: Path | None, address: str) -> Start:
    digest = None if model is None else model.digest
    for path in _recent_files(folder):
        try:
            with Recording(path) as recording:
                # We hold `address`, so any service that recorded from there has ended.
                if recording.info.address == address and _can_resume(recording, digest):
                    return _resume(recording)
        except (InputError, sqlite3.Error) as error:
            log.warning("Not resuming %s: %s", path, error)
    info = Info(
        id=uuid.uuid4().hex,
        software=version("rtdecode"),
        address=address,
        started=time.time(),
        model=digest,
    )
    engine = Engine(model)
    engine.warm_up()
    begun = Start(Decoder(engine), OutputLog(info.id))
    if folder is not None:
        begun.writer = RecordingWriter.create(folder, info, model.to_bytes() if model else None)
    begun.log.session = engine.session()
    return begun


def _recent_files(folder: Path | None) -> Iterator[Path]:
    for path in sorted(folder.glob(f"*{SUFFIX}"), reverse=True) if folder else ():
        with contextlib.suppress(FileNotFoundError):
            side_log = path.with_name(f"{path.name}-wal")
            changed = max(
                path.stat().st_mtime, side_log.stat().st_mtime if side_log.exists() else 0
            )
            if time.time() - changed < RECENT_SECONDS:
                yield path


def _can_resume(recording: Recording, digest: str | None) -> bool:
    info = recording.info
    if info.closed is not None:
        return False
    (arrived,) = _one(recording, "SELECT arrived FROM inputs ORDER BY position DESC LIMIT 1", float)
    (current,) = _one(recording, "SELECT model FROM progress", str | None)
    age = time.time() - max(info.started, arrived or 0, *info.resumed)
    if age > RECENT_SECONDS:
        return False
    if digest not in (info.model, current):
        log.warning("Not resuming %s: it was made with another model.", recording.path)
        return False
    return True


def _resume(recording: Recording) -> Start:
    position, digest, checkpoint = _one(
        recording, "SELECT * FROM checkpoint", int, str | None, bytes
    )
    digest = recording.info.model if checkpoint is None else digest
    model = recording.model(digest) if digest else None
    if digest and model is None:
        raise InputError("it lacks its model.")
    engine = Engine(Model.from_bytes(model) if model else None)
    engine.warm_up()
    if checkpoint is not None:
        engine.restore(checkpoint)
    writer = RecordingWriter.reopen(recording.path, recording.info)
    outputs = OutputLog(recording.info.id)
    outputs.session = engine.session()
    begun = Start(Decoder(engine), outputs, writer, position=position or 0)
    try:
        told = _restore_outputs(recording, begun)
        _replay_inputs(recording, begun, writer, told)
        senders = f"SELECT * FROM senders ORDER BY rowid DESC LIMIT {MAX_SENDERS}"
        begun.acked = dict(recording.rows(senders, (), (str, int)))
    except BaseException:
        writer.close(finished=False)
        raise
    log.info("Resumed %s after its input %d.", recording.path, begun.position)
    return begun


def _restore_outputs(recording: Recording, begun: Start) -> dict[int, list[Output]]:
    """Refills the output log. Returns what tutors were told since the checkpoint, by input."""
    (first,) = _one(
        recording,
        f"SELECT min(min(seq) - 1, max(seq) - {RECENT_OUTPUTS}) FROM outputs "
        "WHERE run_number >= (SELECT max(run_number) FROM outputs) "
        f"OR position > {begun.position}",
        int | None,
    )
    told: dict[int, list[Output]] = {}
    for position, _, output in recording.outputs(after=first or 0):
        begun.log.restore(output, msgspec.json.encode(output))
        if position is not None and position > begun.position and isinstance(output, Steps):
            told.setdefault(position, []).append(output)
    return told


def _replay_inputs(
    recording: Recording, begun: Start, writer: RecordingWriter, told: dict[int, list[Output]]
) -> None:
    (handled,) = _one(recording, "SELECT handled FROM progress", int)
    attempts = dict(recording.rows("SELECT * FROM attempts", (), (int, int)))
    faithful = True
    for position, arrived, message in recording.inputs(after=begun.position):
        entry = Entry(message.sender, message.seq, message, arrived=arrived, position=position)
        faithful &= position == begun.position + 1
        begun.position = position
        if attempts.get(position, 0) >= MAX_ATTEMPTS:
            cause = Cause(message.sender, message.seq)
            entry.message, entry.notice = None, fault(f"input {position}", None, cause)
            outcome = begun.decoder.handle(entry)
        elif position > handled:
            # Only an input that was never finished can be what killed the process.
            _note_attempts(writer, position, attempts.get(position, 0) + 1)
            outcome = begun.latest = begun.decoder.handle(entry)
            _note_attempts(writer, position, 0)
        else:
            outcome = begun.latest = begun.decoder.handle(entry)
        begun.tally.observe(outcome)
        if position > handled:
            outcome.resumed = True
            begun.unpublished.append(outcome)
        else:
            faithful &= _labels(outcome.outputs) == _labels(told.pop(position, []))
        if isinstance(message, Volume):
            begun.volumes.add((message.series, message.index))
            entry.message = msgspec.structs.replace(message, data=None)
    if not faithful:
        text = (
            "The recording lacks inputs, or rtdecode has changed since it began, so this run's "
            "labels from here on may not follow from the earlier ones."
        )
        notice = Notice(level="alarm", code="resume_differs", text=text)
        begun.unpublished.append(Outcome(None, [notice]))


def _note_attempts(writer: RecordingWriter, position: int, count: int) -> None:
    with contextlib.suppress(sqlite3.OperationalError), writer.transaction():  # a full disk
        writer.set_attempts(position, count)


def _labels(outputs: list[Output]) -> list[tuple[str, int, str]]:
    return [
        (output.stage, step.index, step.category)
        for output in outputs
        if isinstance(output, Steps)
        for step in output.steps
    ]


def _one(recording: Recording, query: str, *kinds: object) -> tuple:
    """A query's first row, or a None for each column."""
    return next(recording.rows(query, (), kinds), (None,) * len(kinds))
