"""Writes NIfTI files. Without nibabel, whose import takes longer than converting a run."""

import math
import os
import struct
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from isal import igzip, igzip_threaded

TYPE_CODES = {"u1": 2, "i2": 4, "i4": 8, "f4": 16, "f8": 64, "i1": 256, "u2": 512, "u4": 768}
TYPE_CODES |= {"i8": 1024, "u8": 1280}
MILLIMETRES_AND_SECONDS, ALIGNED = 10, 2
THREADED_VOXELS = 2**24  # below this, stopping the threads takes longer than they save


def write_image(
    path: str | Path, data: np.ndarray, affine: np.ndarray, tr: float | None = None
) -> None:
    """Writes a 3-D or 4-D array, gzipped if the name ends in `.gz`."""
    volumes = np.moveaxis(data, 3, 0) if data.ndim == 4 else [data]
    write_volumes(Path(path), volumes, data.shape, data.dtype, affine, tr)


def write_volumes(
    path: Path,
    volumes: Iterable[np.ndarray],
    shape: tuple[int, ...],
    dtype: np.dtype,
    affine: np.ndarray,
    tr: float | None,
) -> None:
    """Holds one volume at a time. The file takes its name only once it is whole."""
    dtype = dtype.newbyteorder("<")
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as plain, _packer(plain, path, math.prod(shape)) as file:
            file.write(_header(shape, dtype, np.asarray(affine), tr))
            for volume in volumes:
                file.write(volume.astype(dtype, copy=False).tobytes("F"))
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _packer(file: BinaryIO, path: Path, voxels: int) -> Any:
    if path.suffix.lower() != ".gz":
        return file
    if voxels > THREADED_VOXELS:
        return igzip_threaded.open(file, "wb", 1, threads=2)
    return igzip.IGzipFile("", "wb", 1, file, mtime=0)


def _header(shape: tuple[int, ...], dtype: np.dtype, affine: np.ndarray, tr: float | None) -> bytes:
    """Version 1 unless a dimension is too long for it. The affine is the sform."""
    dim = (len(shape), *shape, *[1] * (7 - len(shape)))
    kind = (TYPE_CODES[dtype.str[1:]], 8 * dtype.itemsize)
    pixdim = (1, *np.linalg.norm(affine[:3, :3], axis=0), tr or 0, 1, 1, 1)
    rows, units, slope = affine[:3].ravel(), MILLIMETRES_AND_SECONDS, 1
    if max(shape) < 2**15:
        fields = (348, *dim, *kind, *pixdim, 352, slope, units, ALIGNED, *rows, b"n+1")
        return struct.pack("<i36x8h14x2h2x8f2f7xB130xh24x12f16x4s4x", *fields)
    magic = b"n+2\0\r\n\x1a\n"
    fields = (540, magic, *kind, *dim, *pixdim, 544, slope, ALIGNED, *rows, units)
    return struct.pack("<i8s2h8q24x8dqd164xi48x12d4xi40x", *fields)
