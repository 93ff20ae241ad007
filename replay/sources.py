"""Gathers training runs from what a user names: BIDS folders, BOLD files and recordings."""

import logging
import unicodedata
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from replay.bids import BidsRun, Run, find_runs, open_run
from replay.recorded_runs import RecordedRun, recorded_runs
from replay.recording import SUFFIX, is_recording
from streams.errors import InputError

log = logging.getLogger(__name__)

MOST_LOST = 0.2


def training_runs(
    paths: str | Path | Sequence[str | Path], task: str | Sequence[str] | None = None
) -> list[Run]:
    """Every run that has events. A folder with several tasks needs `task` to choose among them."""
    # Keyed, so that a run named twice cannot be on both sides of a cross-validation.
    runs: dict[str, Run] = {}
    for path in map(Path, [paths] if isinstance(paths, str | Path) else paths):
        if recordings := _recordings(path):
            runs |= {run.id: run for run in _labelled_runs(path, recordings)}
        else:
            found = _bids_runs(path, task) if path.is_dir() else [open_run(path)]
            runs |= {run.id: run for run in found}
    _check_spellings(list(runs.values()))
    return list(runs.values())


def _recordings(path: Path) -> list[Path]:
    """The recording at `path`, or those in a folder that is not a BIDS data set."""
    if not path.is_dir():
        return [path] if path.suffix == SUFFIX or is_recording(path) else []
    return [] if any(path.glob("sub-*")) else sorted(path.glob(f"[!.]*{SUFFIX}"))


def _labelled_runs(path: Path, recordings: list[Path]) -> list[RecordedRun]:
    runs = []
    for run in chain.from_iterable(map(recorded_runs, recordings)):
        if not run.has_labels:
            log.warning("Left out %s: its task sent no trigger, or no labelled click.", run.name)
        elif len(run.lost) > MOST_LOST * run.n_volumes:
            log.warning("Left out %s: %d of its volumes were lost.", run.name, len(run.lost))
        else:
            runs.append(run)
    if not runs:
        raise InputError(
            f"{path} holds no run to train on. A run needs volumes, a trigger, and clicks with "
            "their true label, as in client.click(label=...)."
        )
    return runs


def _bids_runs(root: Path, task: str | Sequence[str] | None) -> list[BidsRun]:
    runs = find_runs(root, task, with_events=True)
    tasks = sorted({run.task for run in runs})
    if len(tasks) > 1 and not task:
        raise InputError(f"{root} holds the tasks {', '.join(tasks)}. Choose with --task.")
    return runs


def _check_spellings(runs: list[Run]) -> None:
    """A slip of the keyboard would otherwise be trained as a category of its own."""
    seen: dict[str, tuple[str, str]] = {}
    for run in runs:
        for label in dict.fromkeys(run.events(labels=True).label or ()):
            plain = unicodedata.normalize("NFKC", label).casefold().rstrip(".")
            first, where = seen.setdefault(plain if len(plain) > 1 else label, (label, run.name))
            if first != label:
                raise InputError(
                    f"trial_type is {first!r} in {where}, but {label!r} in {run.name}. "
                    "Spell them alike, or give two categories clearly different names."
                )
