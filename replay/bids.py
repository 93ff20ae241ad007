"""Finds, opens and writes the runs of a BIDS folder."""

import json
import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from replay.events import TIMES, Events, read_events, write_events
from replay.sidecars import Inheritance, entities, is_level, repetition_time, stem
from replay.tables import read_table
from streams.errors import InputError
from streams.nifti import Image, open_image
from streams.nifti_writer import write_image

log = logging.getLogger(__name__)

# Files that differ only in these show the same minutes of scanning, so only one may be used.
VERSION_ENTITIES = ("rec", "echo", "part", "space", "res", "den", "desc")
_BOLD = re.compile(r"[^.].*_bold\.nii(\.gz)?", re.IGNORECASE)


class Run(Protocol):
    """A stored run, from BIDS or from a recording. It is small, and reads its data on demand."""

    subject: str
    name: str
    tr: float
    n_volumes: int
    shape: tuple[int, int, int]
    affine: np.ndarray

    @property
    def has_events(self) -> bool: ...

    @property
    def has_labels(self) -> bool: ...

    def volumes(self) -> Iterator[np.ndarray]: ...

    def events(self, labels: bool) -> Events: ...


@dataclass(eq=False)
class BidsRun:
    """`id` is the same for two paths to one run, and for a recorded run and its export."""

    id: str
    subject: str
    task: str
    name: str
    tr: float
    n_volumes: int
    shape: tuple[int, int, int]
    affine: np.ndarray
    bold_path: Path
    events_path: Path | None
    image: Image

    @property
    def has_events(self) -> bool:
        return self.events_path is not None

    @property
    def has_labels(self) -> bool:
        return self.events_path is not None and "trial_type" in read_table(self.events_path, TIMES)

    def volumes(self) -> Iterator[np.ndarray]:
        return self.image.volumes()

    def events(self, labels: bool) -> Events:
        if self.events_path is None:
            raise InputError(
                f"{self.bold_path.name} has no events. Put {self.name}_events.tsv beside it."
            )
        return read_events(self.events_path, labels, self.n_volumes * self.tr, self.tr)


def open_run(bold_path: str | Path, events_path: str | Path | None = None) -> BidsRun:
    """Without `events_path`, the run has the events file that BIDS gives it, if there is one."""
    return _open(_absolute(bold_path), events_path, Inheritance())


def find_runs(
    root: str | Path, task: str | Sequence[str] | None = None, *, with_events: bool = False
) -> list[BidsRun]:
    """The runs in a data set, or in one of its subject, session or func folders, in order.

    `task` keeps only the named tasks, and `with_events` only runs that have an events file.
    """
    root = _absolute(root)
    if not root.is_dir():
        raise InputError(f"{root} is not a folder. Give the top folder of a BIDS data set.")
    paths = _one_per_acquisition(sorted(_bold_files(root), key=_natural_order))
    if not paths:
        raise InputError(f"{root} holds no sub-*/func/*_bold.nii[.gz] file. Is it a BIDS folder?")
    if task:
        paths = _of_tasks(paths, [task] if isinstance(task, str) else task)
    inheritance = Inheritance()
    if with_events:
        lacking = [path for path in paths if not inheritance.events_path(path)]
        if len(lacking) == len(paths):
            raise InputError(f"No run in {root} has an *_events.tsv file. Put one beside each.")
        if lacking:
            log.warning(
                "Left out %d runs with no events, such as %s", len(lacking), lacking[0].name
            )
            paths = sorted(set(paths) - set(lacking), key=_natural_order)
    return [_open(path, None, inheritance) for path in paths]


def holds_runs(folder: Path) -> bool:
    return any(_bold_files(folder))


def write_run(
    root: str | Path,
    subject: str,
    task: str,
    run: int | str,
    data4d: np.ndarray,
    affine: np.ndarray,
    tr: float,
    events: Events | None,
    metadata: dict[str, object] | None = None,
) -> Path:
    """Adds a run to a data set, which it starts if need be. Returns the BOLD file's path."""
    for label in (subject, task, str(run)):
        if not re.fullmatch(r"[A-Za-z0-9]+", label):
            raise InputError(f"{label!r} cannot be part of a BIDS name. Use letters and digits.")
    folder = Path(root) / f"sub-{subject}" / "func"
    name = f"sub-{subject}_task-{task}_run-{run}"
    if taken := next(folder.glob(f"{name}_*"), None):
        raise InputError(f"{taken} exists already. Choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    description = Path(root) / "dataset_description.json"
    if not description.exists():
        _write_json(description, {"Name": task, "BIDSVersion": "1.9.0"})
    sidecar = {"RepetitionTime": tr, "TaskName": task, **(metadata or {})}
    _write_json(folder / f"{name}_bold.json", sidecar)
    if events is not None:
        write_events(folder / f"{name}_events.tsv", events)
    bold = folder / f"{name}_bold.nii.gz"
    write_image(bold, data4d, affine, tr)
    return bold


def _write_json(path: Path, content: dict[str, object]) -> None:
    path.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def _absolute(path: str | Path) -> Path:
    """Links stay unresolved: in a DataLad data set only the link has the BIDS name."""
    path = Path(path).absolute()
    return path.resolve() if path.name == ".." else path


def _open(bold: Path, events_path: str | Path | None, inheritance: Inheritance) -> BidsRun:
    if not bold.is_file():
        advice = "Fetch the file it links to." if bold.is_symlink() else "Give a NIfTI file."
        raise InputError(f"{bold} is not a file. {advice}")
    image, names = open_image(bold), entities(bold)
    sidecars = inheritance.sidecars(bold)
    recorded = sidecars[0][1].get("recordedrun") if sidecars else None
    return BidsRun(
        id=str(recorded or (bold.resolve(), bold.name)),
        subject=names.get("sub", "unknown"),
        task=names.get("task", ""),
        name=stem(bold).removesuffix("_bold"),
        tr=repetition_time(bold, image, sidecars),
        n_volumes=image.n_volumes,
        shape=image.shape,
        affine=image.affine,
        bold_path=bold,
        events_path=_absolute(events_path) if events_path else inheritance.events_path(bold),
        image=image,
    )


def _bold_files(folder: Path, depth: int = 3) -> Iterator[Path]:
    for path in folder.iterdir():
        if _BOLD.fullmatch(path.name):
            if entities(path).get("part", "mag") == "mag":
                yield path
        elif depth and is_level(path) and path.is_dir():
            yield from _bold_files(path, depth - 1)


def _natural_order(path: Path) -> list[str]:
    return [part.zfill(12) if part.isdigit() else part for part in re.split(r"(\d+)", path.name)]


def _one_per_acquisition(paths: list[Path]) -> list[Path]:
    versions = defaultdict(list)
    for path in paths:
        names = entities(path).items()
        versions[path.parent, *(n for n in names if n[0] not in VERSION_ENTITIES)].append(path)
    chosen = [min(files, key=lambda path: len(entities(path))) for files in versions.values()]
    for path, files in zip(chosen, versions.values(), strict=True):
        if len(files) > 1:
            log.info("Using %s, one of %d versions of its run", path.name, len(files))
    return chosen


def _of_tasks(paths: list[Path], tasks: Sequence[str]) -> list[Path]:
    task_of = {path: entities(path).get("task", "") for path in paths}
    wanted = {task.removeprefix("task-") for task in tasks}
    if unknown := wanted - set(task_of.values()):
        present = ", ".join(sorted(set(task_of.values())))
        raise InputError(f"No run has the task {min(unknown)!r}. The tasks are: {present}.")
    return [path for path in paths if task_of[path] in wanted]
