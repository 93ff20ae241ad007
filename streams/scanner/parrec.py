"""Reads Philips PAR/REC: a run in one pair of files, or a real-time dump with a pair per TR."""

import re
from itertools import takewhile
from pathlib import Path

import numpy as np
from nibabel import parrec

from streams.errors import InputError
from streams.scanner.parts import (
    MAX_FRAMES,
    Contents,
    NotReady,
    Part,
    Series,
    Skipped,
    Unsupported,
    check_shape,
    opaque,
    plausible_tr,
    rescale,
    zero_tail,
)

MAX_PAR_BYTES = 2**26
MAGNITUDE_TYPES = (0, 16)
# No volume takes so few milliseconds, so a dump's TR below this is in seconds.
SHORTEST_TR_MS = 50
DAMAGED = "a damaged PAR header"


def read_parrec(path: Path, par: bytes, rec: bytes) -> Contents:
    try:
        return _read(path, par, rec)
    except InputError:
        raise
    except (parrec.PARRECError, ValueError, LookupError, OverflowError):
        # nibabel's message may quote the line with the patient's name.
        raise NotReady(DAMAGED) from None


def _read(path: Path, par: bytes, rec: bytes) -> Contents:
    general, lines = _parse(par)
    if general.get("diffusion"):
        raise Skipped("a diffusion scan")
    (columns, rows), bits = lines[0]["recon resolution"].tolist(), lines[0]["image pixel size"]
    check_shape(columns, rows, 1)
    places = lines["index in REC file"]
    if bits not in (8, 16) or places.min() < 0:
        raise NotReady(DAMAGED)
    row_bytes = columns * int(bits) // 8
    size = (int(places.max()) + 1) * rows * row_bytes
    if len(rec) < size:
        raise NotReady("a REC file that is cut short", size)
    stored = np.frombuffer(memoryview(rec)[:size], f"<u{bits // 8}").reshape(-1, rows, columns)

    volumes = _volumes(lines)
    first = volumes[0]
    affine = _affine(general, first)
    # A dump calls every volume dynamic 1, and counts them as acquisitions.
    is_dump = len(volumes) == 1 and (general["scan_duration"] == 0 or b"name: Dump" in par)
    name = re.sub(r"\d+$", "", path.stem) if is_dump else path.stem
    series = Series(opaque(str(path.parent), name), by_name=True)
    tr = _tr(general, volumes, is_dump)
    parts = [
        Part(
            series=series,
            data=rescale(
                stored[volume["index in REC file"]],
                volume["rescale slope"],
                volume["rescale intercept"],
            ).T,
            affine=affine,
            tr=tr,
            slices=len(first),
            time=(general["acq_nr"] if is_dump else int(volume[0]["dynamic scan number"])) - 1,
            is_run=is_dump or len(volumes) > 1,
        )
        for volume in volumes
        if len(volume) == len(first)
    ]
    tail = zero_tail(memoryview(rec)[:size])
    return Contents(parts, tail - tail % stored.itemsize, row_bytes)


def _parse(par: bytes) -> tuple[dict, np.ndarray]:
    if b"END OF DATA DESCRIPTION" not in par:
        raise NotReady("a PAR header that is cut short")
    if len(par) > MAX_PAR_BYTES or par.count(b"\n") > MAX_FRAMES:
        raise Unsupported(f"a PAR header over the limit of {MAX_FRAMES:,} lines or 64 MB")
    lines_of_text = par.decode("utf-8-sig", errors="replace").splitlines()
    opening = takewhile(lambda line: line.strip()[:1] in "#", lines_of_text)
    versions = [line.split()[-1] for line in opening if "image export tool" in line]
    if versions not in (["V4"], ["V4.1"], ["V4.2"]):
        raise Unsupported("PAR/REC of a version other than 4, 4.1 or 4.2")
    general, lines = parrec.parse_PAR_header(lines_of_text)
    if not len(lines):
        raise NotReady(DAMAGED)
    return general, lines


def _volumes(lines: np.ndarray) -> list[np.ndarray]:
    """The lines of each dynamic's first magnitude echo, in slice order."""
    lines = lines[np.isin(lines["image_type_mr"], MAGNITUDE_TYPES)]
    if not len(lines):
        raise Skipped("PAR/REC with no magnitude images")
    for field in ("echo number", "cardiac phase number", "image_type_mr"):
        lines = lines[lines[field] == lines[field].min()]
    lines = lines[np.lexsort((lines["slice number"], lines["dynamic scan number"]))]
    volumes = np.split(lines, np.flatnonzero(np.diff(lines["dynamic scan number"])) + 1)
    if any((np.diff(volume["slice number"]) != 1).any() for volume in volumes[:1]):
        raise Skipped("PAR/REC with several images per slice and dynamic, such as a perfusion scan")
    if len(np.unique(lines["index in REC file"])) < len(lines):
        raise NotReady(DAMAGED)
    check_shape(*lines[0]["recon resolution"].tolist(), len(volumes[0]))
    return volumes


def _affine(general: dict, lines: np.ndarray) -> np.ndarray:
    placement = {"angulation": general["angulation"], "off_center": general["off_center"]}
    centres = lines["image offcentre"]
    if not np.any(list(placement.values())):  # a dump places only its slices
        placement = {"angulation": lines[0]["image angulation"], "off_center": centres.mean(axis=0)}
    affine = parrec.PARRECHeader(placement | {"max_slices": len(lines)}, lines).get_affine()
    if affine[:3, 2] @ parrec.PSL_TO_RAS[:3, :3] @ (centres[-1] - centres[0]) < 0:
        affine[:3, 3] += affine[:3, 2] * (len(lines) - 1)
        affine[:3, 2] *= -1
    if not np.isfinite(affine).all():
        raise NotReady(DAMAGED)
    return affine


def _tr(general: dict, volumes: list[np.ndarray], is_dump: bool) -> float | None:
    stated = float(general["repetition_time"][0])
    seconds = stated if is_dump and stated < SHORTEST_TR_MS else stated / 1000
    if len(volumes) > 1:
        # With 3-D or sparse sequences the stated TR is not the time between volumes.
        first, last = volumes[0][0], volumes[-1][0]
        elapsed = last["dyn_scan_begin_time"] - first["dyn_scan_begin_time"]
        spacing = float(elapsed / (last["dynamic scan number"] - first["dynamic scan number"]))
        if spacing > 1.05 * seconds:
            seconds = spacing
    return plausible_tr(seconds)
