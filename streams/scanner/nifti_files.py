"""Reads NIfTI and Analyze exports. Their headers have no volume number, so the name gives it."""

import re
from pathlib import Path

from streams.errors import InputError
from streams.nifti import TruncatedImage, parse_image
from streams.scanner.parts import (
    MAX_FILE_BYTES,
    Contents,
    NotReady,
    Part,
    Series,
    Skipped,
    Unsupported,
    check_shape,
    opaque,
    plausible_tr,
    zero_tail,
)

# SPM's converter ends a name with the acquisition, instance and echo.
SPM_COUNTER = re.compile(r"-(\d{5})-\d{6}(?=-\d\d\.|\.)")
LAST_NUMBER = re.compile(r"(\d+)(?=\D*$)")


def read_nifti(path: Path, header: bytes, voxels: bytes) -> Contents:
    """`voxels` is `header` itself, unless the image is a pair of files."""
    try:
        image = parse_image(header, voxels, "a NIfTI or Analyze file that")
        check_shape(*image.shape)
        size = image.volume_bytes * image.n_volumes
        if size > MAX_FILE_BYTES:
            raise Unsupported(f"an image over the limit of {MAX_FILE_BYTES >> 30} GB")
        volumes = list(image.volumes())
    except (Unsupported, NotReady):
        raise
    except TruncatedImage:
        raise NotReady("a NIfTI or Analyze file that is cut short") from None
    except InputError as error:
        raise NotReady(str(error).rstrip(".")) from None
    name, first, is_run = path.name, 0, True
    tr = plausible_tr(image.tr)
    if len(volumes) == 1:
        counter = SPM_COUNTER.search(name) or LAST_NUMBER.search(name)
        if not counter:
            raise Skipped("a single NIfTI or Analyze volume with no number in its name")
        name, first = name[: counter.start()] + name[counter.end() :], int(counter[1])
        is_run = tr is not None and len(counter[1]) >= 3
    series = Series(opaque(str(path.parent), name), by_name=True, counted_by_name=len(volumes) == 1)
    parts = [
        Part(
            series=series,
            data=data,
            affine=image.affine,
            tr=tr,
            slices=image.shape[2],
            time=time,
            is_run=is_run,
        )
        for time, data in enumerate(volumes, first)
    ]
    if path.suffix.lower() == ".gz":
        return Contents(parts)  # its checksum was right
    tail, voxel_bytes = zero_tail(memoryview(voxels)[: image.offset + size]), image.dtype.itemsize
    return Contents(parts, tail - tail % voxel_bytes, image.shape[0] * voxel_bytes)
