"""Turns DICOM pixel data into stored values."""

from typing import Any

import numpy as np

from streams.scanner.elements import BIG_ENDIAN, EXPLICIT, IMPLICIT, Dataset
from streams.scanner.parts import MAX_FILE_BYTES, MAX_FRAMES, NotReady, Unsupported
from streams.scanner.tags import Tag


def is_compressed(dataset: Dataset) -> bool:
    return dataset.syntax not in (IMPLICIT, EXPLICIT, BIG_ENDIAN)


def stored_values(dataset: Dataset, pixels: memoryview) -> np.ndarray:
    """An array indexed [frame, row, column]."""
    top = dataset.top
    shape = (top.integer(Tag.FRAME_COUNT, 1), top.unsigned(Tag.ROWS), top.unsigned(Tag.COLUMNS))
    bits, signed = top.unsigned(Tag.BITS_ALLOCATED), top.unsigned(Tag.SIGNED) == 1
    used_bits = min(top.unsigned(Tag.BITS_STORED) or bits, bits)
    if bits not in (8, 16, 32):
        raise Unsupported(f"DICOM with {bits}-bit pixels")
    if min(shape) < 1:
        raise NotReady("a DICOM image with no size")
    count = shape[0] * shape[1] * shape[2]
    if shape[0] > MAX_FRAMES or count * bits // 8 > MAX_FILE_BYTES:
        raise Unsupported(
            f"DICOM over the limit of {MAX_FRAMES:,} frames or {MAX_FILE_BYTES >> 30} GB of pixels"
        )
    kind = f"{'i' if signed else 'u'}{bits // 8}"
    if is_compressed(dataset):
        values = _decompress(dataset.syntax, pixels, shape, bits, used_bits, signed)
    elif len(pixels) < count * bits // 8:
        raise NotReady("a DICOM image with fewer pixels than its header states")
    else:
        values = np.frombuffer(pixels, top.byte_order + kind, count)
    values = values.astype(kind, copy=False).reshape(shape)
    # The unused high bits may hold anything, such as an overlay.
    if signed and used_bits < bits:
        values = (values << bits - used_bits) >> bits - used_bits
    elif used_bits < bits:
        values = values & (1 << used_bits) - 1
    return values.astype("i2") if kind == "i1" else values


def _decompress(
    syntax: str, pixels: memoryview, shape: tuple[int, int, int], bits: int, used: int, signed: bool
) -> np.ndarray:
    from pydicom import config, uid
    from pydicom.pixels import get_decoder

    known = uid.UID(syntax, config.IGNORE)
    if known not in uid.AllTransferSyntaxes:
        raise Unsupported("DICOM in a private transfer syntax. Export it uncompressed")
    layout: dict[str, Any] = {
        "number_of_frames": shape[0],
        "rows": shape[1],
        "columns": shape[2],
        "bits_allocated": bits,
        "bits_stored": used,
        "pixel_representation": int(signed),
        "samples_per_pixel": 1,
        "photometric_interpretation": "MONOCHROME2",
        "pixel_keyword": "PixelData",
    }
    try:
        values, _ = get_decoder(known).as_array(bytes(pixels), **layout)
    except Exception:  # each of pydicom's plug-ins fails in its own way
        raise Unsupported(
            f"DICOM compressed as {known.name}, which no installed decoder could read. "
            "Export it uncompressed, or run: pip install python-gdcm"
        ) from None
    return values
