"""The runs in a recording. Its outputs say which inputs went into which run."""

import logging
import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from replay.events import Events
from replay.recorded_events import TaskMessage, recorded_events
from replay.recording import Recording
from streams.codec import ASSUMED_AFFINE
from streams.errors import InputError
from streams.messages import Cause, Notice, Quality, Session, Volume
from streams.nifti import MAX_VOLUMES

log = logging.getLogger(__name__)

# After any of these notices, a run's steps may not be where its images show them.
DOUBTS = ("trigger_mismatch", "trigger_count", "input_lost", "not_recording")


@dataclass(eq=False)
class RecordedRun:
    """`title` is the task's name for the run. `positions` finds each volume in the recording."""

    path: Path
    id: str
    number: int
    subject: str
    title: str
    name: str
    tr: float
    n_volumes: int
    shape: tuple[int, int, int]
    affine: np.ndarray
    positions: dict[int, int]
    steps: Events | None

    @property
    def has_events(self) -> bool:
        return self.steps is not None

    @property
    def has_labels(self) -> bool:
        return self.steps is not None and any(self.steps.label or ())

    @property
    def lost(self) -> list[int]:
        return [index for index in range(self.n_volumes) if index not in self.positions]

    def volumes(self) -> Iterator[np.ndarray]:
        """The volume before stands in for a lost one, so that the rest keep their times."""
        position = self.positions[min(self.positions)]
        with Recording(self.path) as recording:
            for index in range(self.n_volumes):
                position = self.positions.get(index, position)
                yield recording.input(position).message.data

    def events(self, labels: bool) -> Events:
        if self.steps is None:
            raise InputError(f"{self.name} has no steps: the task sent no clicks, or no trigger.")
        return self.steps if labels else replace(self.steps, label=None)


@dataclass
class Account:
    """What the outputs say of one run. Its inputs lie from position `start` to `end`."""

    session: Session
    start: int
    end: float = math.inf
    aborted: bool = False
    volumes: dict[int, int] = field(default_factory=dict)
    doubts: dict[str, str] = field(default_factory=dict)


class Ledger:
    """What became of a recording's inputs, by position. No volume's data is read."""

    def __init__(self, recording: Recording) -> None:
        self.inputs: dict[int, Any] = {}
        self.runs: dict[int, Account] = {}
        self.refused: set[int] = set()
        self.ignored: set[int] = set()
        self.seconds, self.began = 0.0, math.inf
        self._volumes: dict[Cause, list[int]] = defaultdict(list)
        for position, arrived, message in recording.inputs(data=False):
            self.inputs[position] = message
            self.began = min(self.began, arrived)
            self.seconds = max(self.seconds, arrived - self.began)
            if isinstance(message, Volume):
                self._volumes[message.origin or Cause(message.sender, message.seq)].append(position)
        self._order = list(self.inputs)
        for cause, _, output in recording.outputs():
            self._enter(cause, output)

    def _enter(self, position: int | None, output: Any) -> None:
        run = self.runs.get(output.run_number)
        if isinstance(output, Notice) and run and output.code in DOUBTS:
            run.doubts.setdefault(output.code, output.text)
        if position is None:
            return
        match output:
            case Session(phase="running"):
                if not run and (previous := self.runs.get(output.run_number - 1)):
                    previous.end = min(previous.end, position - 1)
                self.runs.setdefault(output.run_number, Account(output, position)).session = output
            case Session() if run and run.end == math.inf:
                run.end, run.aborted = position, output.phase == "aborted"
            case Quality() if run:
                # An input has the same origin each time that its recording is replayed.
                if earlier := [p for p in self._volumes[output.volume] if p <= position]:
                    run.volumes[output.index] = earlier[-1]
            case Notice(code="refused"):
                self.refused.add(position)
            case Notice(code="doubled_click"):
                self.ignored.add(position)

    def accepted(self, run: Account) -> Iterator[Any]:
        first, last = bisect_left(self._order, run.start), bisect_right(self._order, run.end)
        for position in self._order[first:last]:
            if position not in self.refused and position not in self.ignored:
                yield self.inputs[position]


def recorded_runs(path: str | Path, *, aborted: bool = False) -> list[RecordedRun]:
    """The runs that have volumes, in order. The log says why any other is left out."""
    runs = []
    with Recording(path) as recording:
        ledger = Ledger(recording)
        for number, account in ledger.runs.items():
            name = f"{recording.path.stem} run {number}"
            if reason := _fault(ledger, account, aborted):
                log.warning("Left out %s: %s.", name, reason)
                continue
            for text in account.doubts.values():
                log.warning("Check the timing of %s: %s", name, text)
            runs.append(_run(recording, ledger, account, name))
    return runs


def _fault(ledger: Ledger, account: Account, aborted: bool) -> str | None:
    if account.aborted and not aborted:
        return "it was aborted"
    if not account.volumes:
        refused = (p for p in ledger.refused if account.start <= p <= account.end)
        if any(isinstance(ledger.inputs.get(position), Volume) for position in refused):
            return (
                "the service refused its volumes. To recover them, replay the recording into a "
                "service with no model, and use that service's recording"
            )
        return "it has no volumes"
    if max(account.volumes) >= MAX_VOLUMES:
        return f"it has more than {MAX_VOLUMES:,} volumes"
    if not (ledger.inputs[account.volumes[min(account.volumes)]].tr or account.session.tr):
        return "its volumes came with no TR"
    return None


def _run(recording: Recording, ledger: Ledger, account: Account, name: str) -> RecordedRun:
    first, session = recording.input(account.volumes[min(account.volumes)]).message, account.session
    tr: float = first.tr or session.tr or 0.0
    n_volumes = max(account.volumes) + 1
    from_task = (sent for sent in ledger.accepted(account) if isinstance(sent, TaskMessage))
    return RecordedRun(
        path=recording.path.absolute(),
        id=f"{recording.info.id}/{session.run_number}",
        number=session.run_number,
        subject=session.participant.removeprefix("sub-") or "unknown",
        title=session.run,
        name=name,
        tr=tr,
        n_volumes=n_volumes,
        shape=first.data.shape,
        affine=np.array(first.affine or ASSUMED_AFFINE),
        positions=account.volumes,
        steps=recorded_events(from_task, tr, n_volumes),
    )
