"""What each kind of source has a replay send, and when."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from replay.bids import BidsRun, Run, find_runs
from replay.recorded_runs import Ledger, RecordedRun, recorded_runs
from replay.recording import Recording
from replay.sidecars import entities
from replay.timeline import Timed, run_messages
from streams.errors import InputError
from streams.messages import (
    Aligned,
    Cause,
    Choice,
    LoadModel,
    NextParticipant,
    RunEnd,
    RunStart,
    ServiceInput,
    Trigger,
    Volume,
)

SECONDS_PER_CHOICE = 1.0


@dataclass
class Script:
    """`refused` holds the sender and number of each message that was refused when recorded."""

    messages: Iterable[Timed]
    seconds: float
    refused: set[Cause] = field(default_factory=set)


def runs_script(runs: Sequence[Run]) -> Script:
    """One run after another, with true labels where there are any. Tables are checked first."""
    timelines = [run_messages(run, labels=run.has_labels, events=run.has_events) for run in runs]

    def messages() -> Iterator[Timed]:
        start = 0.0
        for run, timeline in zip(runs, timelines, strict=True):
            yield from ((start + due, message) for due, message in timeline)
            start += run.n_volumes * run.tr

    return Script(messages(), sum(run.n_volumes * run.tr for run in runs))


def chosen_bids_runs(
    root: Path, subject: str | None, session: str | None, task: str | None, run: str | None
) -> list[BidsRun]:
    runs = find_runs(root, task)
    for key, value in (("sub", subject), ("ses", session), ("run", run)):
        if value is not None:
            labels = [entities(found.bold_path).get(key, "") for found in runs]
            runs = _matching(runs, [[label] for label in labels], value, key)
    return runs


def chosen_recorded_runs(path: Path, subject: str | None, run: str | None) -> list[RecordedRun]:
    runs = recorded_runs(path, aborted=run is not None)
    if subject is not None:
        runs = _matching(runs, [[found.subject] for found in runs], subject, "sub")
    if run is not None:
        runs = _matching(runs, [[str(found.number), found.title] for found in runs], run, "run")
    return runs


def _matching(runs: list, names: list[list[str]], wanted: str, key: str) -> list:
    """An exact name outranks one that differs by its BIDS prefix or leading zeros."""
    for plain in (str, lambda name: name.removeprefix(f"{key}-").lstrip("0")):
        pairs = zip(runs, names, strict=True)
        if found := [run for run, own in pairs if plain(wanted) in map(plain, filter(None, own))]:
            return found
    present = ", ".join(dict.fromkeys(own[0] for own in names if own[0])) or "none"
    raise InputError(f"No run has {key} {wanted!r}. There are: {present[:300]}.")


def export_script(folder: Path, series: int | None, dummy_volumes: int) -> Script:
    """The folder's name is never sent, because a scanner may have put the patient's in it."""
    from streams.scanner import read_export  # here, as only exports need it

    export = read_export(folder, series, dummy_volumes)
    if not (tr := export.tr):
        raise InputError("The export gives no TR. Convert it, and write the TR in the sidecar.")
    end = export.n_volumes * tr

    def messages() -> Iterator[Timed]:
        yield 0.0, RunStart(participant="rehearsal", run="export")
        yield 0.0, Trigger(time=0.0, index=0)
        yield from (((volume.index + 1) * tr, volume) for volume in export.volumes())
        yield end, RunEnd(time=end, volumes=export.n_volumes)

    return Script(messages(), end)


def choices_script(choices: dict[str, list[Choice]]) -> Script:
    messages: list[Timed] = []
    due = 0.0
    for subject, trials in choices.items():
        messages.append((due, NextParticipant(participant=subject)))
        for trial in trials:
            messages.append((due, trial))
            due += SECONDS_PER_CHOICE
    return Script(messages, due)


def recording_script(path: Path, *, exact: bool, keep_models: bool, runs_before: int) -> Script:
    """The inputs at the pace of their arrival, for a service that has had `runs_before` runs.

    An `exact` script has every input, each naming its origin, with the time-outs and registrations
    that the service made. Otherwise the service makes its own. It then sees one sender, and could
    not tell a stray volume from the run's, so the volumes that were ignored are left out.
    """
    with Recording(path) as recording:
        ledger = Ledger(recording)
    wanted = ledger.refused.union(*(run.volumes.values() for run in ledger.runs.values()))

    def messages() -> Iterator[Timed]:
        due = 0.0
        with Recording(path) as recording:
            for position, arrived, message in recording.inputs():
                if position not in ledger.inputs:  # the service is still adding to it
                    return
                due = max(due, arrived - ledger.began)
                if exact:
                    origin = message.origin or Cause(message.sender, message.seq)
                    if isinstance(message, Aligned):
                        message.run_number += runs_before
                    yield due, replace(message, origin=origin)
                elif not (
                    isinstance(message, ServiceInput)
                    or (isinstance(message, LoadModel) and not keep_models)
                    or (isinstance(message, Volume) and position not in wanted)
                ):
                    yield due, replace(message, origin=None)

    refused = (ledger.inputs.get(position) for position in ledger.refused)
    causes = {Cause(message.sender, message.seq) for message in refused if message}
    return Script(messages(), ledger.seconds, causes)
