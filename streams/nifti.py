"""Opens NIfTI and Analyze files, checking what a header claims before anything is allocated."""

import io
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from isal import igzip
from isal.igzip_lib import IsalError

from streams.errors import InputError

MAX_VOXELS = 2**25
MAX_VOLUMES = 100_000
MAX_IMAGE_BYTES = 2**36
MAX_HEADER_BYTES = 2**26
BLOCK_BYTES = 2**20
# Deflate cannot shrink data further than this, so a larger claim needs no unpacking to refute.
BEST_COMPRESSION = 1032
SECONDS_PER_UNIT = {0: 1.0, 8: 1.0, 16: 1e-3, 24: 1e-6}
MILLIMETRES_PER_UNIT = {1: 1e3, 3: 1e-3}
KEPT_TYPES = ("u1", "i2", "u2", "f4", "f8")


class TruncatedImage(InputError):
    """The file holds less than its header describes. It may still be being written."""


@dataclass(frozen=True, eq=False)
class Image:
    """An image's checked header. `tr` is in seconds, and None if the header gives none.

    `source` is the file with the voxels, or its bytes.
    """

    name: str
    shape: tuple[int, int, int]
    n_volumes: int
    affine: np.ndarray
    tr: float | None
    dtype: np.dtype
    offset: int
    slope: float
    intercept: float
    source: Path | bytes = field(repr=False)

    @property
    def volume_bytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def volumes(self) -> Iterator[np.ndarray]:
        """Scaled 3-D arrays, read a block at a time: float32, or an unscaled file's own type."""
        per_block = max(1, BLOCK_BYTES // self.volume_bytes)
        with _unpacked(self.source, self.name) as file:
            file.read(self.offset)
            for start in range(0, self.n_volumes, per_block):
                count = min(per_block, self.n_volumes - start)
                block = np.empty((count, *self.shape[::-1]), self.dtype)
                if file.readinto(block.reshape(-1).view(np.uint8).data) < block.nbytes:
                    raise _truncated(self.name)
                if start + count == self.n_volumes:
                    file.read(1)  # gzip checks its checksum only on reaching the end
                yield from self._scaled(block).transpose(0, 3, 2, 1)

    def _scaled(self, block: np.ndarray) -> np.ndarray:
        if (self.slope, self.intercept) == (1, 0) and block.dtype.str[1:] in KEPT_TYPES:
            return block.astype(block.dtype.str[1:], copy=False)
        with np.errstate(over="ignore", invalid="ignore"):
            return (block * np.float64(self.slope) + self.intercept).astype(np.float32)


def open_image(path: str | Path) -> Image:
    """Reads only the header of a `.nii` file or a `.hdr`/`.img` pair, gzipped or not."""
    path = Path(path)
    header_path, data_path = _with_extension(path, ".hdr"), _with_extension(path, ".img")
    return _checked(header_path, data_path, path.name)


def parse_image(content: bytes, voxels: bytes | None = None, name: str = "image") -> Image:
    """As `open_image`, from a file's bytes. For a pair, `voxels` holds the `.img` file."""
    return _checked(content, content if voxels is None else voxels, name)


def read_volume(path: str | Path) -> tuple[np.ndarray, np.ndarray]:
    """The voxels and affine of a file with one volume, such as a mask or an atlas."""
    image = open_image(path)
    if image.n_volumes != 1:
        raise InputError(f"{image.name} holds {image.n_volumes} volumes. Give a 3-D image.")
    return next(image.volumes()), image.affine


def _with_extension(path: Path, extension: str) -> Path:
    """The pair's file with this extension, or `path` itself if it is not one of a pair."""
    packed = path.suffix.lower() == ".gz"
    plain = path.with_suffix("") if packed else path
    if plain.suffix.lower() not in (".hdr", ".img"):
        return path
    other = plain.with_suffix(extension.upper() if plain.suffix.isupper() else extension)
    return other.with_name(other.name + path.suffix) if packed else other


def _truncated(name: str) -> TruncatedImage:
    return TruncatedImage(f"{name} is cut short. Was it copied completely?")


@contextmanager
def _unpacked(source: Path | bytes, name: str) -> Iterator[Any]:
    with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
        packed = file.read(3) == b"\x1f\x8b\x08"
        file.seek(0)
        try:
            yield igzip.IGzipFile(fileobj=file) if packed else file
        except EOFError:
            raise _truncated(name) from None
        except (igzip.BadGzipFile, IsalError) as error:  # type: ignore[misc]  # a faulty stub
            raise InputError(f"{name} is damaged ({error}). Copy it again.") from None


def _parsed_header(block: bytes, name: str) -> Any:
    import nibabel  # slow, and of no use to a command that reads only DICOM

    if len(block) < 348:
        raise _truncated(name)
    sizes = {int.from_bytes(block[:4], "little"): "<", int.from_bytes(block[:4], "big"): ">"}
    if 540 in sizes:
        if len(block) < 540:
            raise _truncated(name)
        return nibabel.Nifti2Header(block, sizes[540], check=False)
    if 348 not in sizes:
        raise InputError(f"{name} is not a NIfTI or Analyze image.")
    if block[344:347] in (b"n+1", b"ni1"):
        return nibabel.Nifti1Header(block[:348], sizes[348], check=False)
    return nibabel.Spm2AnalyzeHeader(block[:348], sizes[348], check=False)


def _checked(header_source: Path | bytes, source: Path | bytes, name: str) -> Image:
    from nibabel.spatialimages import HeaderDataError

    # The fixed part only. Extensions can be of any size, and nothing here needs them.
    with _unpacked(header_source, name) as file:
        header, packed = _parsed_header(file.read(540), name), isinstance(file, igzip.IGzipFile)
    units = int(header["xyzt_units"]) if "xyzt_units" in header else 0
    try:
        with np.errstate(all="ignore"):
            # The standard reads any other value of this sign flag as 1.
            header["pixdim"][0] = -1 if header["pixdim"][0] < 0 else 1
            sizes = [*header.get_data_shape(), 1, 1, 1, 1]
            dtype, offset = header.get_data_dtype(), header.get_data_offset()
            slope, intercept = header.get_slope_inter()
            affine = header.get_best_affine()
            affine[:3] *= MILLIMETRES_PER_UNIT.get(units & 7, 1)
    except (HeaderDataError, KeyError, ValueError, OverflowError) as error:
        raise InputError(f"{name} has a damaged header ({error}).") from None
    if not 1 <= header["dim"][0] <= 7 or min(sizes) < 1 or not np.isfinite(affine).all():
        raise InputError(f"{name} has a damaged header (its dimensions or position).")
    if math.prod(sizes[4:]) > 1:
        raise InputError(f"{name} has more than 4 dimensions. Give one 3-D volume per TR.")
    if dtype.kind not in "iuf":
        raise InputError(f"{name} holds voxels of type {dtype}. Give real-valued magnitudes.")
    if source == header_source:
        offset = offset or int(header["sizeof_hdr"]) + 4
    # The shortest text of a float32 gives back the 0.72 that was meant.
    tr = float(str(header["pixdim"][4])) * SECONDS_PER_UNIT.get(units & 56, math.nan)
    image = Image(
        name=name,
        shape=(sizes[0], sizes[1], sizes[2]),
        n_volumes=sizes[3],
        affine=affine,
        tr=round(tr, 9) if 1e-6 < tr < math.inf else None,
        dtype=dtype,
        offset=offset,
        slope=slope or 1.0,
        intercept=intercept or 0.0,
        source=source,
    )
    _check_size(image, BEST_COMPRESSION if packed else 1)
    return image


def _check_size(image: Image, compression: int) -> None:
    total = image.offset + image.volume_bytes * image.n_volumes
    for amount, limit, what in (
        (math.prod(image.shape), MAX_VOXELS, "voxels per volume"),
        (image.n_volumes, MAX_VOLUMES, "volumes"),
        (image.offset, MAX_HEADER_BYTES, "bytes of header"),
        (total, MAX_IMAGE_BYTES, "bytes unpacked"),
    ):
        if not 0 <= amount <= limit:
            raise InputError(f"{image.name} claims {amount:,} {what}. The limit is {limit:,}.")
    source = image.source
    stored = len(source) if isinstance(source, bytes) else source.stat().st_size
    if total > stored * compression:
        raise _truncated(image.name)
