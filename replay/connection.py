"""A replay's side of a service: sends inputs, follows what comes of them, stops at a refusal."""

import logging
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from replay.faults import Faults, Wire
from streams.errors import InputError
from streams.messages import AbortRun, Input, LoadModel, NextParticipant, RunEnd, RunStart
from streams.sender import Sender

log = logging.getLogger(__name__)

NAME = "replay"
Output = dict[str, Any]


class _Sender(Sender):
    def _complain(self, text: str) -> None:
        """The first refusal is raised instead, and thousands may follow it."""


class Connection:
    """Waits for the service. With `watched`, volumes reach it through its export folder."""

    def __init__(
        self,
        address: str,
        key: str | Path | None,
        patience: float,
        faults: Faults,
        on_output: Callable[[Output], object] | None,
        watched: bool,
    ) -> None:
        self._sender = _Sender(address, key=key, name=NAME, subscribe=True, patience=patience)
        self._wire = Wire(self._sender.put, faults)
        self._on_output, self._watched = on_output, watched
        self._pardoned: set[int] = set()
        self._first_run: float = math.inf
        self._started = False
        self._ending: int | None = None
        self._said: set[tuple[int, str]] = set()
        self.session: Output = {}
        self.n_scans = 0

    def __enter__(self) -> "Connection":
        try:
            self._sender.wait_for_service()
        except BaseException:
            self._sender.close(0)
            raise
        self.session = self._sender.session or {}
        self._first_run = self.session["run_number"] + 1
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        """A replay that stops early leaves no half-played run open."""
        with self._sender as sender:
            if error_type and self._started and sender.connected:
                self._wire.send(AbortRun())
                self._wire.release()

    def make_way(self) -> None:
        """Aborts a run that another replay left open. Any other may have a person in it."""
        if self.session["phase"] != "running":
            return
        if not self.session["cause"][0].startswith(f"{NAME}-"):
            raise InputError(
                "The service is in the middle of a run, which a replay would end. Wait for it, "
                "abort it with `rtdecode control abort`, or feed it with --volumes-only."
            )
        self.send(AbortRun(), may_be_refused=True)

    def send(self, message: Input, may_be_refused: bool = False) -> None:
        if self._ending and isinstance(message, RunStart | NextParticipant | LoadModel):
            self.finish()
        seq = self._wire.send(message)
        self._started |= isinstance(message, RunStart)
        if may_be_refused:
            self._pardoned.add(seq)
        # A recording that is repeated exactly brings its own time-outs, so none is waited for.
        if isinstance(message, RunEnd) and message.origin is None:
            self._flush()
            self._ending = self.session["run_number"]
        self.listen()

    def listen(self, seconds: float = 0) -> None:
        """Takes the outputs that have come, waiting up to `seconds` for the first."""
        first = self._sender.receive(seconds) if seconds else None
        for output in ([first] if first else []) + self._sender.poll():
            self._take(output)
        while self._sender.errors:
            error = self._sender.errors.popleft()
            if error["seq"] not in self._pardoned:
                raise _refusal(error["text"])

    def finish(self) -> None:
        """Waits until all is decoded, and a run that has had its `run_end` is over."""
        self._flush()
        while (self.session["run_number"], self.session["phase"]) == (self._ending, "running"):
            self._sender.wait_for_service()
            self.listen(0.1)
        self._ending = None
        self._started &= self.session["phase"] == "running"

    def _flush(self) -> None:
        self._wire.release()
        self._sender.finish()
        self.listen()

    def _take(self, output: Output) -> None:
        if self._on_output:
            self._on_output(output)
        if output["type"] == "session" and output["seq"] > self.session["seq"]:
            self.session = output
        if output["run_number"] < self._first_run:
            return
        self.n_scans += output["type"] == "quality"
        if output["type"] != "notice" or output["level"] not in ("warning", "alarm"):
            return
        if output["code"] == "refused":
            if self._watched and output["cause"][0] != self._sender.sender:
                raise _refusal(output["text"])
        elif (kind := (output["run_number"], output["code"])) not in self._said:
            self._said.add(kind)
            log.warning("The service says: %s", printable(output["text"]))


def printable(text: str) -> str:
    """A client's text must not steer the terminal."""
    return "".join(character if character.isprintable() else "?" for character in text)


def _refusal(text: str) -> InputError:
    return InputError(f"The service refused the replay. {printable(text)}")
