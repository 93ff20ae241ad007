"""Gathers training runs from what a user names: BIDS folders, BOLD files and recordings."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path

from replay.bids import Run, find_runs, open_run
from streams.errors import InputError


def training_runs(
    paths: str | Path | Sequence[str | Path], task: str | Sequence[str] | None = None
) -> list[Run]:
    """Every run that has events. A folder with several tasks needs `task` to choose among them."""
    # A run that is named twice must not end up on both sides of a cross-validation.
    runs: dict[tuple[Path, str], Run] = {}
    for path in map(Path, [paths] if isinstance(paths, str | Path) else paths):
        for run in _bids_runs(path, task) if path.is_dir() else [open_run(path)]:
            runs[run.bold_path.resolve(), run.name] = run
    _check_spellings(list(runs.values()))
    return list(runs.values())


def _bids_runs(root: Path, task: str | Sequence[str] | None) -> Sequence[Run]:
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
