"""Gathers training runs from what a user names: BIDS folders, BOLD files and recordings."""

from collections.abc import Sequence
from pathlib import Path

from replay.bids import Run, find_runs, open_run
from streams.errors import InputError


def training_runs(
    paths: str | Path | Sequence[str | Path], task: str | Sequence[str] | None = None
) -> list[Run]:
    """Every run that has events. A folder with several tasks needs `task` to choose among them."""
    runs: list[Run] = []
    for path in map(Path, [paths] if isinstance(paths, str | Path) else paths):
        runs += _bids_runs(path, task) if path.is_dir() else [open_run(path)]
    return runs


def _bids_runs(root: Path, task: str | Sequence[str] | None) -> Sequence[Run]:
    runs = find_runs(root, task, with_events=True)
    tasks = sorted({run.task for run in runs})
    if len(tasks) > 1 and not task:
        raise InputError(f"{root} holds the tasks {', '.join(tasks)}. Choose with --task.")
    return runs
