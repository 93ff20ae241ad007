"""Replays a stored run, a recording, a scanner export or a choice table into a service."""

import math
import time
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from replay.connection import Connection, Output
from replay.faults import Faults, disturb
from replay.player import Played, play
from replay.recording import Recording, is_recording
from replay.scripts import Script
from replay.timeline import Timed
from rtdecode.progress import progress
from rtdecode.rehearsal_sources import Pick, source_kind, source_script, whole_recording
from streams.client import DEFAULT_ADDRESS
from streams.errors import InputError
from streams.messages import Cause, Input, LoadModel, Volume
from streams.sender import sendable_model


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
    kind = source_kind(source)
    script = source_script(source, kind, pick or Pick())
    model_file = _model_file(Path(model)) if model else None
    write = _folder_writer(Path(to_folder), source) if to_folder else None
    if write and volumes_only and not model_file:
        script = script or whole_recording(source, {}, changed=True)
        with closing(_timeline(script, faults, volumes_only, start)) as messages:
            return play(messages, write, speed=speed, start=start)

    with Connection(address, key, wait, faults, on_output, watched=bool(write)) as service:
        if not volumes_only and kind != "a choice table":
            service.make_way()
        if model_file:
            service.send(LoadModel(data=model_file))
        service.finish()
        changed = bool(faults or write or volumes_only)
        script = script or whole_recording(source, service.session, changed)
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


def _model_file(path: Path) -> bytes:
    """A model's file, or the one that a recording began with."""
    if not is_recording(path):
        return sendable_model(path)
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
