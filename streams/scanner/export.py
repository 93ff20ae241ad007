"""Reads a finished export, with the readers and rules of the live watcher."""

import functools
import logging
import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from streams.errors import InputError
from streams.messages import Volume
from streams.scanner.assembler import Assembler, Gathered, Run
from streams.scanner.formats import header_file, is_nifti, read_file
from streams.scanner.parts import Blank, Part, Skipped

log = logging.getLogger(__name__)

# Voxels beyond this are read again when their turn comes, which bounds memory.
KEPT_BYTES = 2**30
MAX_SERIES = 1000

Origins = dict[Part, tuple[str, int]]


class Export:
    """One run. `n_volumes` includes any that are missing, whose indices are in `missing`."""

    def __init__(self, gathered: list[Gathered], origins: Origins) -> None:
        self._gathered, self._origins = gathered, origins
        self._read = functools.lru_cache(maxsize=1)(read_file)
        first = next(self.volumes())
        self.tr = first.tr
        self.affine = np.array(first.affine)
        self.shape: tuple[int, int, int] = first.data.shape
        self.dtype = np.result_type(*{part.data.dtype for one in gathered for part in one.parts})
        self.n_volumes = gathered[-1].index + 1
        self.missing = sorted(set(range(self.n_volumes)) - {volume.index for volume in gathered})

    def volumes(self) -> Iterator[Volume]:
        for gathered in self._gathered:
            try:
                yield replace(gathered, parts=list(map(self._loaded, gathered.parts))).volume()
            except InputError as error:
                raise InputError(
                    f"Volume {gathered.index + 1} of the export has {error}."
                ) from None

    def _loaded(self, part: Part) -> Part:
        if part not in self._origins:
            return part
        path, place = self._origins[part]
        again = self._read(path).parts[place : place + 1]
        if not again or again[0].fingerprint != part.fingerprint:
            raise InputError("changed since it was first read")
        return again[0]


def read_export(folder: str | Path, series: int | None = None, dummy_volumes: int = 0) -> Export:
    """The run in `folder` and its subfolders. `series` chooses by the console's series number."""
    if not Path(folder).exists():
        raise InputError(f"{folder} does not exist.")
    problems: list[InputError] = []
    origins: Origins = {}
    paths = _files(folder)
    converted = [path for path in paths if is_nifti(path)]
    # NIfTI files next to the scanner's own are conversions of them.
    for group in ([path for path in paths if not is_nifti(path)], converted):
        runs = _assemble(group, series, dummy_volumes, problems, origins)
        if runs:
            break
    reasons = Counter(map(str, problems))
    if not runs:
        wanted = "run" if series is None else f"run with series number {series}"
        wanted += f" after {dummy_volumes} dummy volumes" if dummy_volumes else ""
        found = "; ".join(reason for reason, _ in reasons.most_common(5))
        raise InputError(f"The folder holds no {wanted}." + (f" Found: {found}." if found else ""))
    if len(runs) > 1:
        raise InputError(_which_run(runs))
    for reason, count in reasons.items():
        log.info("Skipped %s (%d×).", reason, count)
    return Export(runs.popitem()[1], origins)


def _files(folder: str | Path) -> list[str]:
    found = [Path(root, name) for root, _, names in os.walk(folder) for name in names]
    return sorted({header_file(str(path)) for path in (*found, Path(folder)) if path.is_file()})


def _assemble(
    paths: list[str], series: int | None, dummies: int, problems: list[InputError], origins: Origins
) -> dict[Run, list[Gathered]]:
    conflicts: list[InputError] = []
    assembler = Assembler(conflicts.append, dummies)
    kept = 0
    for path in paths:
        try:
            parts = read_file(path).parts
        except InputError as error:
            problems.append(error.with_traceback(None))
            continue
        for place, part in enumerate(parts):
            if series not in (None, part.series.number):
                continue
            kept += part.data.nbytes
            if kept > KEPT_BYTES:
                origins[part] = path, place
                part.data = np.broadcast_to(part.data.dtype.type(0), part.data.shape)
            assembler.add([part])
        if len(assembler) > MAX_SERIES:
            raise InputError(f"The folder holds over {MAX_SERIES:,} series. Give one run's folder.")
    runs = defaultdict(list)
    for gathered in assembler.release(final=True):
        runs[gathered.run].append(gathered)
    for conflict in conflicts:
        if not isinstance(conflict, Skipped):
            raise InputError(f"The folder holds {conflict}.")
    problems += conflicts
    proven = {run: volumes for run, volumes in runs.items() if run.is_run}
    # A lone volume will do, unless the run that was meant may be among the unreadable files.
    unreadable = any(not isinstance(problem, Skipped | Blank) for problem in problems)
    return proven if proven or unreadable else runs


def _which_run(runs: dict[Run, list[Gathered]]) -> str:
    numbered = sorted((run.number, len(volumes)) for run, volumes in runs.items() if run.number)
    if len({number for number, _ in numbered}) < len(runs):
        return f"The folder holds {len(runs)} series. Give a folder with one of them."
    listed = ", ".join(f"{number} ({count} volumes)" for number, count in numbered)
    return f"The folder holds several series: {listed}. Choose one with --series."
