"""Finds a few volumes like those that the scan will bring."""

import contextlib
import heapq
import itertools
import os
import threading
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from nibabel.affines import voxel_sizes

from replay.bids import open_run
from rtdecode.check.finding import Finding
from rtdecode.model import Model
from streams.errors import InputError
from streams.scanner import read_export
from streams.scanner.formats import header_file, is_nifti, read_file

MOST_VOLUMES = 12
NEWEST_FILES = 20
LISTING_SECONDS = 20.0
STAND_IN_NOISE = 0.01


@dataclass
class Sample:
    source: str
    volumes: list[np.ndarray]
    affine: np.ndarray
    tr: float | None
    made_up: bool = False

    @property
    def grid(self) -> str:
        return describe_grid(self.volumes[0].shape, self.affine)


def describe_grid(shape: tuple[int, ...], affine: np.ndarray) -> str:
    sizes = "×".join(f"{size:.3g}" for size in voxel_sizes(affine))
    return f"{'×'.join(map(str, shape))} voxels of {sizes} mm"


def look_in_export(folder: Path | None) -> tuple[Path | None, Finding]:
    """The newest image in the folder, if any, and whether the folder can be watched."""
    subject = "Export folder"
    if folder is None:
        return None, Finding(subject, "skip", "With no --watch, volumes must come over the socket.")
    listing: Future[list[Path]] = Future()
    # A dead share can block for minutes, so a thread that nobody waits for does the listing.
    threading.Thread(target=_list_newest, args=(folder, listing), daemon=True).start()
    try:
        newest = listing.result(LISTING_SECONDS)
    except TimeoutError:
        text = (
            f"{folder} was not listed within {LISTING_SECONDS:g} s. "
            "Reconnect the share, or move old exports out of it."
        )
        return None, Finding(subject, "FAIL", text)
    except OSError as error:
        text = (
            f"{folder} cannot be read ({error.strerror}). "
            "Mount the share, allow this user to read it, or correct --watch."
        )
        return None, Finding(subject, "FAIL", text)
    for path in newest:
        with contextlib.suppress(InputError, OSError):
            if read_file(header_file(str(path))).parts:
                return path, Finding(subject, "ok", f"{folder} can be read, and holds scans.")
    return None, Finding(subject, "ok", f"{folder} can be read. It holds no recent scan.")


def _list_newest(folder: Path, listing: Future[list[Path]]) -> None:
    def modified(path: Path) -> float:
        with contextlib.suppress(OSError):  # files come and go
            return path.stat().st_mtime
        return 0.0

    try:
        os.scandir(folder).close()
        paths = (Path(root, name) for root, _, names in os.walk(folder) for name in names)
        listing.set_result(heapq.nlargest(NEWEST_FILES, paths, key=modified))
    except OSError as error:
        listing.set_exception(error)


def read_sample(path: Path, series: int | None, dummies: int, is_newest: bool) -> Sample:
    """The start of a BOLD file or an export. With `is_newest`, of the series that `path` is in."""
    if not is_newest and is_nifti(str(path)):
        with contextlib.suppress(InputError):  # such as a single volume, which is an export
            run = open_run(path)
            volumes = list(itertools.islice(run.volumes(), MOST_VOLUMES))
            return Sample(path.name, volumes, run.affine, run.tr)
    source = path.name
    if is_newest:  # a scanner's folder names can hold the participant's, so none is shown
        source = f"Series {series}" if series else "The newest series"
        series = series or read_file(header_file(str(path))).parts[0].series.number or None
        path = path.parent
    export = read_export(path, series, dummies)
    volumes = [volume.data for volume in itertools.islice(export.volumes(), MOST_VOLUMES)]
    return Sample(source, volumes, export.affine, export.tr)


def stand_in(model: Model) -> Sample:
    """The model's own template with noise, which takes about as long to decode as a real scan."""
    template, rng = model.space.template, np.random.default_rng(0)
    volumes = [
        (template * rng.normal(1, STAND_IN_NOISE, template.shape)).astype(np.float32)
        for _ in range(MOST_VOLUMES)
    ]
    return Sample("the model's template", volumes, model.space.affine, model.tr, made_up=True)
