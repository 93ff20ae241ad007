"""The report of a recording."""

import statistics
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from replay.recording import Recording, is_recording
from rtdecode.model import Model
from rtdecode.progress import progress
from rtdecode.report.history import STAGES, RunHistory, Told, read_history
from rtdecode.report.page import figure_style, inline_image, render_page, write_page
from rtdecode.report.run_figure import run_figure
from streams.errors import InputError
from streams.messages import Notice

PERCENTILES = (50, 90, 99, 100)
MOST_ROWS = 500


@figure_style()
def write_recording_report(source: str | Path, path: str | Path) -> None:
    """Reads what was published at the time. Nothing is decoded again."""
    if is_recording(Path(path)):
        raise InputError(f"{path} is a recording. Choose another --out.")
    with Recording(source) as recording:
        history = read_history(recording)
        models = {digest: _model(recording, digest) for digest in history.models}
    page = render_page(
        "recording.html",
        title=f"Scan report: {recording.path.stem}",
        file=recording.path.name,
        info=recording.info,
        history=history,
        runs=[_summary(run) for run in progress(history.runs.values(), "Drawing")],
        models=models,
        software=version("rtdecode"),
        when=_when,
        most_rows=MOST_ROWS,
    )
    write_page(path, page)


def _summary(run: RunHistory) -> dict[str, Any]:
    figure, hindsight = run_figure(run), run.hindsight
    moved = [s.framewise_displacement for s in run.scans if s.framewise_displacement is not None]
    said = {stage: {told.step: told.category for told in run.told[stage]} for stage in STAGES}
    return {
        "history": run,
        "figure": figure and inline_image(figure),
        "lost": run.scans[-1].index + 1 - len(run.scans) if run.scans else 0,
        "spikes": sum(scan.spike for scan in run.scans),
        "moved": (statistics.fmean(moved), max(moved)) if moved else None,
        "alarms": _count(run.notices, "alarm"),
        "warnings": _count(run.notices, "warning"),
        "stages": {
            stage: {
                "labels": len(told),
                "delay": statistics.median(label.delay for label in told),
                "hindsight": _agreement(told, hindsight),
                "truth": _agreement(told, run.truth),
            }
            for stage, told in run.told.items()
            if told
        },
        "said": said,
        "revised": [
            run.steps[index]
            for index, category in hindsight.items()
            if any(said[stage].get(index, category) != category for stage in STAGES[1:])
        ],
        "latencies": {
            kind: (len(seconds), 1e3 * np.percentile(list(seconds.values()), PERCENTILES))
            for kind, seconds in run.latencies.items()
        },
    }


def _agreement(told: list[Told], reference: dict[int, str]) -> float | None:
    same = [label.category == reference[label.step] for label in told if label.step in reference]
    return statistics.fmean(same) if same else None


def _count(notices: list[Notice], level: str) -> int:
    return sum(notice.level == level for notice in notices)


def _model(recording: Recording, digest: str) -> dict[str, str]:
    try:
        model = Model.from_bytes(recording.model(digest) or b"", "The stored model")
    except InputError as error:
        return {"Unreadable": str(error)}
    return {
        "Weighted to": model.subject or "no one participant",
        "Space": f"{model.space.n_regions} regions, TR {model.tr:g} s",
        "Training": " ".join(model.notes),
        "Config": msgspec.json.format(msgspec.json.encode(model.config), indent=0).decode(),
    }


def _when(seconds: float, form: str = "%Y-%m-%d %H:%M:%S %Z") -> str:
    return time.strftime(form, time.localtime(seconds))
