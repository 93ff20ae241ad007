"""Siemens' private headers: the CSA block, the protocol text and XA's counters."""

import math
import re
import struct

import numpy as np

from streams.scanner.elements import Elements
from streams.scanner.geometry import slice_affine, untile
from streams.scanner.parts import Unsupported
from streams.scanner.tags import Tag

CSA_TAG_BYTES = 84
CSA_ITEM_BYTES = 16
# Places in XA's counters, which read like X_1_1_1_2_1_1_18_1_1_2_1_626.
ECHO, REPETITION, SLICES = 1, 4, 20


def is_xa(header: Elements) -> bool:
    return "XA" in header.text(Tag.SOFTWARE)


def counter(header: Elements, place: int) -> int:
    """One of XA's counters, which start at 1. 0 if the header has none."""
    words = (header.raw(Tag.XA_LONG_COUNTERS) or header.raw(Tag.XA_COUNTERS)).split(b"_", 32)
    word = words[place].strip(b" \0") if place < len(words) else b""
    return int(word) if word.isdigit() and len(word) < 9 else 0


class Protocol:
    """The settings of the sequence. Anonymisers often remove them."""

    def __init__(self, header: Elements) -> None:
        self._text = b""
        for tag in (Tag.XA_PROTOCOL, Tag.SIEMENS_CSA_SERIES, Tag.SIEMENS_CSA_SERIES_MOVED):
            if (start := header.raw(tag).rfind(b"ASCCONV BEGIN")) >= 0:
                self._text = header.raw(tag)[start:]

    def __bool__(self) -> bool:
        return bool(self._text)

    def setting(self, name: bytes) -> int:
        """Siemens leaves out a setting that is 0."""
        start = self._text.find(b"\n" + name)
        line = self._text[start + 1 + len(name) : start + 100] if start >= 0 else b""
        found = re.match(rb"\s*=\s*(\d{1,9})", line)
        return int(found[1]) if found else 0


def slices_per_volume(header: Elements, protocol: Protocol) -> int:
    slabs = protocol.setting(b"sSliceArray.lSize")
    if header.text(Tag.ACQUISITION_TYPE) == "3D":
        return slabs * protocol.setting(b"sKSpace.lImagesPerSlab")
    return slabs or counter(header, SLICES)


def csa_numbers(header: Elements, name: bytes, count: int) -> list[float]:
    """The first `count` values of one entry in the CSA image header, or none."""
    for tag in (Tag.SIEMENS_CSA_IMAGE, Tag.SIEMENS_CSA_IMAGE_MOVED):
        block = header.raw(tag)
        if (position := block.find(name + b"\0")) < 0:
            continue
        position += CSA_TAG_BYTES
        numbers = []
        try:
            for _ in range(count):
                (length,) = struct.unpack_from("<I", block, position + 4)
                position += CSA_ITEM_BYTES
                numbers.append(float(block[position : position + length].split(b"\0")[0]))
                position += length + -length % 4
        except (struct.error, ValueError):
            return []
        return numbers if all(abs(number) < 1e6 for number in numbers) else []
    return []


def unpack_mosaic(header: Elements, image: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """The tiles as [slice, row, column], their affine, and the pixels of padding at the end."""
    stated = header.unsigned(Tag.SIEMENS_MOSAIC_SLICES)
    slices = stated or int(sum(csa_numbers(header, b"NumberOfImagesInMosaic", 1)))
    if slices < 1:
        raise Unsupported(
            "a Siemens mosaic with no slice count. Export it without anonymisation, and on XA "
            "as enhanced DICOM"
        )
    side = math.isqrt(slices - 1) + 1
    tiles, padding = untile(image, slices, side, side)
    affine = slice_affine(header)
    # The stated position is that of one slice as large as the whole mosaic, with the same centre.
    margin = ((image.shape[1] - tiles.shape[2]) / 2, (image.shape[0] - tiles.shape[1]) / 2)
    affine[:3, 3] += affine[:3, :2] @ margin
    normal = affine[:3, 2] * (-1, -1, 1)
    direction = csa_numbers(header, b"SliceNormalVector", 3)
    # Unless the protocol reverses them, tiles run to the left, the back or the head.
    if (normal @ direction if direction else max(normal, key=abs)) < 0:
        affine[:3, 2] *= -1
    return tiles, affine, padding
