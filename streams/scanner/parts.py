"""What every reader returns or raises. No text here may quote a file's name or header."""

import hashlib
import zlib
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from streams.codec import MAX_SIDE
from streams.errors import InputError
from streams.nifti import MAX_VOXELS

MAX_FILE_BYTES = 2**31
MAX_FRAMES = 200_000


class Skipped(InputError):
    """The file is no part of a functional run. The text says what it is."""


class Unsupported(InputError):
    """The file may belong to a run, but cannot be read. The text names its format."""


class NotReady(InputError):
    """The file is still being written, or damaged: only time tells which."""

    def __init__(self, reason: str, needed_bytes: int = 0) -> None:
        super().__init__(reason)
        self.needed_bytes = needed_bytes


class Blank(NotReady):
    """The file has not begun. If it never does, it was no image."""


class Role(IntEnum):
    """Which of the images of one TR this is. The lowest is decoded."""

    ORIGINAL = 0
    PROCESSED = 1
    LATER_ECHO = 2
    NOT_MAGNITUDE = 3


@dataclass(frozen=True, slots=True)
class Series:
    """One kind of image from one acquisition.

    `key` is shared by the kinds that a scanner files together, and `family` by the acquisitions
    of one protocol in one visit. A key is `by_name` if it comes from file names, which the next
    run may use again. If volumes are `counted_by_name` too, the first may be number 0 or 1.
    """

    key: str
    family: str = ""
    number: int | None = None
    role: Role = Role.ORIGINAL
    echo_time: float = 0.0
    component: str = ""
    filters: str = field(default="", compare=False)
    by_name: bool = False
    counted_by_name: bool = False


@dataclass(slots=True, kw_only=True, eq=False)
class Part:
    """One slice or a whole volume, scaled. `data` is indexed [column, row, slice].

    `slices` counts those of a whole volume, and `time` counts volumes from 0. Where a header lacks
    either, they follow from `instance`, `acquisition`, `echoes` and `most_slices`. `is_run` says
    that this header alone proves a functional run, so that nothing waits for a second volume.
    """

    series: Series
    data: np.ndarray
    affine: np.ndarray
    tr: float | None
    slices: int | None
    time: int | None
    is_run: bool
    instance: int = 1
    acquisition: int = 1
    echoes: int = 1
    most_slices: int | None = None
    fingerprint: int = field(init=False)
    place: tuple[float, ...] = field(init=False)

    def __post_init__(self) -> None:
        # The middle slice is enough to tell a copy from another image.
        self.fingerprint = zlib.crc32(self.data[:, :, self.data.shape[2] // 2].tobytes("F"))
        # The same from volume to volume. A whole volume may move with the head.
        if self.data.shape[2] > 1:
            self.place = tuple(self.affine[:3, 2].round().tolist())
        else:
            self.place = tuple(self.affine[:3, 3].round(1).tolist())


@dataclass(slots=True)
class Contents:
    """A file's parts. Its voxels end in `zero_tail` bytes of zeros, not counting padding."""

    parts: list[Part]
    zero_tail: int = 0
    row_bytes: int = 0


def opaque(*facts: object) -> str:
    """A stable name from which the facts cannot be read back."""
    return hashlib.blake2b(repr(facts).encode(), digest_size=8).hexdigest()


def check_shape(*shape: int) -> None:
    columns, rows, slices = shape
    if min(shape) < 1:
        raise NotReady("an image with no voxels")
    if max(shape) > MAX_SIDE or columns * rows * slices > MAX_VOXELS:
        raise Unsupported(
            f"a volume of {columns}×{rows}×{slices} voxels (the limit is {MAX_SIDE:,} a side and "
            f"{MAX_VOXELS:,} in all)"
        )


def plausible_tr(seconds: float | None) -> float | None:
    return round(seconds, 5) if seconds is not None and 1e-3 <= seconds <= 600 else None


def zero_tail(voxels: bytes | memoryview) -> int:
    """How many zero bytes end `voxels`. Looks no further back than it must."""
    zeros, block = 0, 512
    while zeros < len(voxels):
        end = len(voxels) - zeros
        piece = bytes(voxels[max(0, end - block) : end])
        kept = len(piece.rstrip(b"\0"))
        zeros += len(piece) - kept
        if kept:
            break
        block = min(block * 4, 2**20)
    return zeros


def rescale(stored: np.ndarray, slopes: np.ndarray, intercepts: np.ndarray) -> np.ndarray:
    """Applies each slice's own scale to [slice, row, column]. Unscaled integers are kept."""
    if stored.dtype.itemsize <= 2 and (slopes == 1).all() and not intercepts.any():
        return stored
    return (stored * slopes[:, None, None] + intercepts[:, None, None]).astype(np.float32)
