"""Tells what kind of source a replay was given, and picks the part to play."""

import logging
from dataclasses import dataclass
from pathlib import Path

from replay import scripts
from replay.bids import holds_runs, open_run
from replay.connection import Output
from replay.recording import SUFFIX, Recording, is_recording
from replay.scripts import Script
from streams.errors import InputError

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


def source_kind(source: Path) -> str:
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


def source_script(source: Path, kind: str, pick: Pick) -> Script | None:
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


def whole_recording(path: Path, session: Output, changed: bool) -> Script:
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
