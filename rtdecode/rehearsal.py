"""Replays a stored run, a recording, a scanner export or a choice table into a service."""

import logging
import math
import time
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from replay import scripts
from replay.bids import holds_runs, open_run
from replay.connection import Connection, Output
from replay.faults import Faults, disturb
from replay.player import Played, play
from replay.recording import SUFFIX, Recording, is_recording
from replay.scripts import Script
from replay.timeline import Timed
from rtdecode.progress import progress
from streams.client import DEFAULT_ADDRESS, MAX_DATA_BYTES
from streams.errors import InputError
from streams.messages import Cause, Input, LoadModel, Volume

log = logging.getLogger(__name__)

TABLE_SUFFIXES = (".tsv", ".csv", ".txt")
PICKS = {
    "a BOLD file": ("events",),
    "a BIDS folder": ("subject", "session", "task", "run"),
    "a recording": ("subject", "run"),
    "a scanner export": ("series", "dummy_volumes"),
    "a choice table": ("subject", "column"),
}


@dataclass(frozen=True, kw_only=True)
class Pick:
    """Which part of a source to play."""

    subject: str | None = None
    session: str | None = None
    task: str | None = None
    run: str | None = None
    events: Path | None = None
    series: int | None = None
    dummy_volumes: int | None = None
    column: dict[str, str] | None = None


def replay(
    source: str | Path,
    address: str = DEFAULT_ADDRESS,
    *,
    key: str | Path | None = None,
    speed: float = 1.0,
    start: float = 0.0,
    model: str | Path | None = None,
    pick: Pick | None = None,
    faults: Faults | None = None,
    to_folder: str | Path | None = None,
    volumes_only: bool = False,
    wait: float = 60.0,
    on_output: Callable[[Output], object] | None = None,
) -> Played:
    """Returns once the service has decoded it all. Raises InputError if it refuses an input.

    `speed` 0 is as fast as the service accepts. What comes before `start` seconds is sent at
    once. `on_output` gets each output as a subscriber would. `docs/replay.md` has the rest.
    """
    source, faults = Path(source), faults or Faults()
    for name, value in (("speed", speed), ("from", start), ("wait", wait)):
        if not 0 <= value < math.inf:
            raise InputError(f"--{name} is {value}. Give 0 or more.")
    kind = _kind(source)
    script = _script(source, kind, pick or Pick())
    model_file = _model_file(Path(model)) if model else None
    write = _folder_writer(Path(to_folder), source) if to_folder else None
    if write and volumes_only and not model_file:
        script = script or _whole_recording(source, {}, changed=True)
        with closing(_timeline(script, faults, volumes_only, start)) as messages:
            return play(messages, write, speed=speed, start=start)

    with Connection(address, key, wait, faults, on_output, watched=bool(write)) as service:
        if not volumes_only and kind != "a choice table":
            service.make_way()
        if model_file:
            service.send(LoadModel(data=model_file))
        service.finish()
        changed = bool(faults or write or volumes_only)
        script = script or _whole_recording(source, service.session, changed)
        refused, runs_before = script.refused, service.session["run_number"]

        def send(message: Input) -> None:
            if write and isinstance(message, Volume):
                write(message)
                service.listen()
                return
            # The service ignores a series that it has closed, so a repeat needs a new name.
            if runs_before and isinstance(message, Volume) and message.series:
                message = replace(message, series=f"{message.series[:180]}#{runs_before}")
            service.send(message, Cause(message.sender, message.seq) in refused)

        began = time.perf_counter()
        with closing(_timeline(script, faults, volumes_only, start)) as messages:
            played = play(messages, send, speed=speed, start=start, idle=service.listen)
        service.finish()
        played.seconds = time.perf_counter() - began
        if write and played.volumes and not (service.n_scans or volumes_only):
            raise InputError(f"The service saw none of the volumes. Does it --watch {to_folder}?")
        return played


def _kind(source: Path) -> str:
    if not source.exists():
        raise InputError(f"{source} does not exist.")
    if source.is_dir():
        if holds_runs(source):
            return "a BIDS folder"
        if recordings := sorted(source.glob(f"*{SUFFIX}")):
            raise InputError(f"{source} holds recordings. Give one, such as {recordings[-1]}")
        return "a scanner export"
    if source.suffix == SUFFIX or is_recording(source):
        return "a recording"
    if source.name.lower().endswith((".nii", ".nii.gz", ".hdr", ".img")):
        return "a BOLD file"
    return "a choice table" if source.suffix.lower() in TABLE_SUFFIXES else "a scanner export"


def _script(source: Path, kind: str, pick: Pick) -> Script | None:
    """None for a whole recording, whose script depends on the service."""
    for name, value in vars(pick).items():
        if value is not None and name not in PICKS[kind]:
            raise InputError(f"--{name.replace('_', '-')} does not apply to {kind}.")
    match kind:
        case "a BOLD file":
            return scripts.runs_script([open_run(source, pick.events)])
        case "a BIDS folder":
            runs = scripts.chosen_bids_runs(source, pick.subject, pick.session, pick.task, pick.run)
            if len(runs) > 1:
                log.info("Playing %d runs. --subject and --run choose among them.", len(runs))
            return scripts.runs_script(runs)
        case "a scanner export":
            return scripts.export_script(source, pick.series, pick.dummy_volumes or 0)
        case "a choice table":
            from rtdecode.strategy.table import choice_messages

            return scripts.choices_script(choice_messages(source, pick.subject, pick.column))
    if pick != Pick():
        return scripts.runs_script(scripts.chosen_recorded_runs(source, pick.subject, pick.run))
    Recording(source).close()  # so that a bad file is refused before any wait for the service
    return None


def _whole_recording(path: Path, session: Output, changed: bool) -> Script:
    with Recording(path) as recording:
        same_model = recording.info.model == session.get("model")
    if session and not same_model:
        log.info("This is not the model that the recording began with, so outputs may differ.")
    return scripts.recording_script(
        path,
        exact=same_model and not changed,
        keep_models=same_model,
        runs_before=session.get("run_number", 0),
    )


def _model_file(path: Path) -> bytes:
    """A model's file, or the one that a recording began with."""
    if not is_recording(path):
        if path.stat().st_size > MAX_DATA_BYTES:
            raise InputError(f"{path} is too large to send. Give it to `rtdecode serve --model`.")
        return path.read_bytes()
    with Recording(path) as recording:
        if (content := recording.model()) is None:
            raise InputError(f"{path} began with no model. Give a model file.")
    return content


def _folder_writer(folder: Path, source: Path) -> Callable[..., object]:
    from streams.scanner import ExportWriter

    if folder.resolve().is_relative_to(source.resolve()):
        raise InputError(f"{folder} is inside the source, which is never written to.")
    return ExportWriter(folder).write


def _timeline(
    script: Script, faults: Faults, volumes_only: bool, start: float
) -> Generator[Timed, None, None]:
    """The messages to send, behind a progress bar."""
    if start > script.seconds:
        raise InputError(f"--from {start:g} is past the source's end ({script.seconds:.1f} s).")
    messages: Iterable[Timed] = disturb(script.messages, faults) if faults else script.messages
    bar, shown = iter(progress(range(100), "Replaying")), 0
    for due, message in messages:
        if isinstance(message, Volume) or not volumes_only:
            yield due, message
        while shown < 100 and shown * script.seconds <= 100 * due:
            shown += 1
            next(bar)
