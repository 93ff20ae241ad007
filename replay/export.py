"""Writes a recording's runs into a BIDS folder, beside whatever is there already."""

import logging
import re
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from replay.bids import write_run
from replay.recorded_runs import RecordedRun, recorded_runs
from replay.sidecars import entities, read_sidecar
from streams.errors import InputError

log = logging.getLogger(__name__)

MAX_SUBJECT_LENGTH = 40


def export_recording(
    recording: str | Path,
    out: str | Path,
    task: str = "rtdecode",
    *,
    aborted: bool = False,
    progress: Callable[[list[RecordedRun]], Iterable[RecordedRun]] = iter,
) -> list[Path]:
    """Returns the BOLD files written. Runs that `out` already has are not written again."""
    out = Path(out)
    runs = recorded_runs(recording, aborted=aborted)
    if not runs:
        raise InputError(f"{recording} holds no run to export.")
    participants, exported = _already_there(out)
    new = [run for run in runs if run.id not in exported]
    if not new:
        raise InputError(f"{out} already has every run of {recording}. Nothing was changed.")
    if len(new) < len(runs):
        log.info("%s already has %d of the runs.", out, len(runs) - len(new))
    written = []
    for run in progress(new):
        subject = _subject_label(run.subject, participants)
        about: dict[str, object] = {
            "RecordedRun": run.id,
            "Participant": run.subject,
            "RunName": run.title,
            "FilledVolumes": run.lost,
        }
        events = run.events(labels=run.has_labels) if run.has_events else None
        number = _next_run_number(out / f"sub-{subject}" / "func", task)
        name = (subject, task, f"{number:02}")
        written.append(write_run(out, *name, _stacked(run), run.affine, run.tr, events, about))
    return written


def _already_there(out: Path) -> tuple[dict[str, str], set[str]]:
    """The participant behind each subject label, and the recorded runs, of earlier exports."""
    participants, exported = {}, set()
    for path in out.glob("sub-*/func/sub-*_bold.json"):
        sidecar = read_sidecar(path)
        if "recordedrun" in sidecar and path.with_suffix(".nii.gz").exists():
            participants[entities(path)["sub"].lower()] = str(sidecar.get("participant"))
            exported.add(str(sidecar["recordedrun"]))
    return participants, exported


def _subject_label(participant: str, taken: dict[str, str]) -> str:
    """Only letters and digits, and never another participant's, whatever the letter case."""
    plain = re.sub(r"^sub-|[^A-Za-z0-9]", "", participant)[:MAX_SUBJECT_LENGTH] or "unknown"
    label, copy = plain, 1
    while taken.setdefault(label.lower(), participant) != participant:
        copy += 1
        label = f"{plain}x{copy}"
    return label


def _next_run_number(folder: Path, task: str) -> int:
    names = map(entities, folder.glob("sub-*"))
    numbers = [name.get("run", "") for name in names if name.get("task") == task]
    return 1 + max((int(number) for number in numbers if number.isdecimal()), default=0)


def _stacked(run: RecordedRun) -> np.ndarray:
    data = np.empty((*run.shape, run.n_volumes), np.uint8, order="F")
    for index, volume in enumerate(run.volumes()):
        if index == 0:
            data = np.empty_like(data, volume.dtype)
        data = data.astype(np.promote_types(data.dtype, volume.dtype), copy=False)
        data[..., index] = volume
    return data
