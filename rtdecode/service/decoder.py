"""Drives the engine for the service, and contains its faults."""

import contextlib
import logging
from collections.abc import Iterator
from dataclasses import dataclass, field

import msgspec

from rtdecode.engine import Engine, Job, Timer
from streams.codec import decode_output
from streams.messages import Cause, Notice, Output, Session
from streams.sequencer import Entry

log = logging.getLogger(__name__)


@dataclass(slots=True)
class Outcome:
    """All that came of one entry. `frames` are its outputs as they are published."""

    entry: Entry | None
    outputs: list[Output] = field(default_factory=list)
    frames: list[bytes] = field(default_factory=list)
    model: str | None = None
    new_model: bytes | None = None
    checkpoint: bytes | None = None
    timer: Timer | None = None
    job: Job | None = None
    resumed: bool = False  # its entry was acknowledged by an earlier life of the service


class Decoder:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._model = self._digest()
        self._checkpoint_due = False

    def handle(self, entry: Entry) -> Outcome:
        """Never raises: an engine bug becomes an alarm, and the next input gets its chance."""
        outcome = Outcome(entry, [entry.notice] if entry.notice else [], model=self._model)
        if entry.message is None:
            return outcome
        with _contained(outcome):
            for output in self.engine.handle(entry.message):  # type: ignore[arg-type]
                with _contained(outcome):
                    # One that cannot be read back, as with a NaN, would spoil the recording.
                    decode_output(msgspec.json.encode(output))
                    outcome.outputs.append(output)
        with _contained(outcome):
            self._follow_up(outcome)
        return outcome

    def _follow_up(self, outcome: Outcome) -> None:
        outcome.timer, outcome.job = self.engine.timer(), self.engine.job()
        if self.engine.model is not None and self._digest() != self._model:
            outcome.new_model = self.engine.model.to_bytes()
            outcome.model = self._model = self._digest()
            self.engine.warm_up()
        self._checkpoint_due |= any(isinstance(output, Session) for output in outcome.outputs)
        if self._checkpoint_due:
            outcome.checkpoint = self.engine.checkpoint()
            self._checkpoint_due = outcome.checkpoint is None

    def _digest(self) -> str | None:
        return None if self.engine.model is None else self.engine.model.digest


@contextlib.contextmanager
def _contained(outcome: Outcome) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        assert outcome.entry is not None
        cause = Cause(outcome.entry.sender, outcome.entry.seq)
        outcome.outputs.append(fault(f"input {cause.seq} of {cause.sender!r}", error, cause))


def fault(where: str, error: Exception | None, cause: Cause) -> Notice:
    """The alarm for a bug of ours."""
    if error is not None:
        log.error("A fault in rtdecode, on %s:", where, exc_info=error)
    what = "a crash" if error is None else type(error).__name__
    text = (
        f"Decoding failed on {where} ({what}), so this run's labels may be wrong. "
        "Recording goes on. Please report this as a bug."
    )
    return Notice(level="alarm", code="engine_fault", text=text, cause=cause)
