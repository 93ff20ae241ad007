"""Finds the few DICOM elements that we need.

pydicom builds an object for each of the thousands of elements in an enhanced header, which takes
longer than all the rest of a volume's decoding. It also accepts a file that is cut short.
"""

import functools
import math
import struct
from dataclasses import dataclass, field

from streams.scanner.layouts import Layout, Span
from streams.scanner.parts import MAX_FRAMES, NotReady, Unsupported
from streams.scanner.tags import FRAME_LISTS, MERGED_SEQUENCES, PIXEL_DATA, WANTED, Tag

MAX_DEPTH = 32
MAX_HEADER_BYTES = 2**28
PREAMBLE_BYTES = 132
UNDEFINED = 0xFFFFFFFF
ITEM, ITEM_END, SEQUENCE_END = 0xFFFEE000, 0xFFFEE00D, 0xFFFEE0DD
IMPLICIT = "1.2.840.10008.1.2"
EXPLICIT = "1.2.840.10008.1.2.1"
BIG_ENDIAN = "1.2.840.10008.1.2.2"
DEFLATED = "1.2.840.10008.1.2.1.99"
LONG_TYPES = frozenset(b"OB OD OF OL OV OW SQ SV UC UN UR UT UV".split())
CUT_SHORT = "a DICOM file that is cut short"
DAMAGED = "a DICOM file with a damaged header"
MAX_LAYOUT_FRAMES, MAX_LAYOUT_BYTES = 256, 2**14
MAX_DECIMALS_BYTES = 1024

Values = dict[int, bytes]

# The latest layout of each frame, by byte order, explicitness and frame number.
_layouts: dict[tuple[str, bool, int], Layout] = {}


@dataclass(slots=True)
class Elements:
    """Raw values by tag. The types are ours to know, as implicit files do not state them."""

    values: Values
    byte_order: str = "<"

    def raw(self, tag: Tag) -> bytes:
        return self.values.get(tag, b"")

    def text(self, tag: Tag) -> str:
        return self.raw(tag).decode("latin-1").strip(" \0").upper()

    def decimals(self, tag: Tag) -> tuple[float, ...]:
        """The numbers of a decimal or integer string. Empty if any is missing or malformed."""
        raw = self.values.get(tag, b"")
        return _decimals(raw) if len(raw) <= MAX_DECIMALS_BYTES else ()

    def decimal(self, tag: Tag, default: float = 0.0) -> float:
        numbers = self.decimals(tag) if tag in self.values else None
        return numbers[0] if numbers else default

    def integer(self, tag: Tag, default: int = 0) -> int:
        return int(self.decimal(tag, default))

    def unsigned(self, tag: Tag) -> int:
        """A binary integer of any width, or 0."""
        return int.from_bytes(self.raw(tag)[:4], "little" if self.byte_order == "<" else "big")

    def real(self, tag: Tag) -> float:
        """A binary float of either width, or 0."""
        raw = self.raw(tag)
        code = {4: "f", 8: "d"}.get(len(raw))
        number = struct.unpack(self.byte_order + code, raw)[0] if code else 0.0
        return number if math.isfinite(number) else 0.0


@functools.lru_cache(maxsize=1024)  # every volume repeats its slices' positions
def _decimals(raw: bytes) -> tuple[float, ...]:
    try:
        numbers = tuple(map(float, raw.rstrip(b"\0").split(b"\\", 8)))
    except ValueError:
        return ()
    return numbers if all(abs(number) < 1e12 for number in numbers) else ()


@dataclass(slots=True)
class Dataset:
    """`top` includes the shared functional groups. `frames` holds each frame's own, flattened."""

    top: Elements
    syntax: str
    frames: list[Values] = field(default_factory=list)
    pixels: memoryview | None = None


def looks_like_dicom(start: bytes) -> bool:
    """Some exports leave out the preamble, and begin with group 2 or 8."""
    bare = start[:2] in (b"\x02\0", b"\x08\0") and start[3:4] == b"\0"
    return start[128:PREAMBLE_BYTES] == b"DICM" or bare


def parse(content: bytes) -> Dataset:
    try:
        position, syntax = _file_meta(content)
        if syntax == DEFLATED:
            raise Unsupported("deflated DICOM. Export it uncompressed")
        dataset = Dataset(Elements({}, ">" if syntax == BIG_ENDIAN else "<"), syntax)
        # Files that passed through an archive do not always keep to the syntax that they name.
        explicit = content[position + 4 : position + 6].isalpha()
        _Walker(content, dataset).items(position, len(content), dataset.top.values, explicit, 0)
    except struct.error:
        raise NotReady(CUT_SHORT) from None
    return dataset


def _file_meta(content: bytes) -> tuple[int, str]:
    position = PREAMBLE_BYTES if content[128:PREAMBLE_BYTES] == b"DICM" else 0
    syntax = IMPLICIT
    for _ in range(64):
        group, element, kind, length = struct.unpack_from("<HH2sH", content, position)
        if group != 2:
            return position, syntax
        position += 8
        if kind in LONG_TYPES:
            (length,) = struct.unpack_from("<I", content, position)
            position += 4
        if element == 0x0010:
            syntax = content[position : position + length].decode("latin-1").strip(" \0")
        position += length
    raise NotReady(DAMAGED)


class _Walker:
    def __init__(self, content: bytes, dataset: Dataset) -> None:
        order = dataset.top.byte_order
        self.content, self.dataset = content, dataset
        self.short_header = struct.Struct(order + "HH2sH").unpack_from
        self.long_header = struct.Struct(order + "HHI").unpack_from
        self.spans: list[Span] | None = None  # while a frame's layout is being learned

    def items(
        self, position: int, end: int, values: Values | None, explicit: bool, depth: int
    ) -> int:
        """Walks one data set, keeping the first value of each wanted tag. Returns where it ends."""
        content, short_header, long_header = self.content, self.short_header, self.long_header
        wanted = WANTED if values is not None else ()
        stop, spans = min(end, MAX_HEADER_BYTES), self.spans
        while position < stop:
            group, element, kind, length = short_header(content, position)
            tag = group << 16 | element
            if tag == ITEM_END:
                return position + 8
            if not group:
                raise NotReady("a DICOM file with a blank header")
            if explicit and kind not in LONG_TYPES:
                position += 8
            else:
                position += 12 if explicit else 8
                length = long_header(content, position - 8)[2]
                if tag == PIXEL_DATA and depth == 0:
                    return self.pixels(position, length)
                if length == UNDEFINED or tag in MERGED_SEQUENCES or tag in FRAME_LISTS:
                    inner = explicit and kind != b"UN"
                    position = self.sequence(tag, position, length, values, inner, depth + 1)
                    continue
            if tag in wanted and values is not None and tag not in values:
                values[tag] = content[position : position + length]
                if spans is not None:
                    spans.append((position, length, tag))
            elif spans is not None:
                spans.append((position, length, None))
            position += length
        if position > len(content):
            raise NotReady(CUT_SHORT)
        if position >= MAX_HEADER_BYTES:
            raise Unsupported(f"DICOM with a header over the limit of {MAX_HEADER_BYTES >> 20} MB")
        return position

    def sequence(
        self,
        tag: int,
        position: int,
        length: int,
        values: Values | None,
        explicit: bool,
        depth: int,
    ) -> int:
        if depth > MAX_DEPTH:
            raise Unsupported(f"DICOM nested deeper than the limit of {MAX_DEPTH} sequences")
        frames = self.dataset.frames if depth == 1 and tag in FRAME_LISTS else None
        if tag not in MERGED_SEQUENCES:
            values = None
        end = position + length
        while position < end:
            group, element, size = self.long_header(self.content, position)
            position += 8
            marker = group << 16 | element
            if marker == SEQUENCE_END:
                break
            if marker != ITEM:
                raise NotReady(DAMAGED)
            if frames is not None:
                position = self.frame(frames, position, size, explicit)
            elif values is None and size != UNDEFINED:
                if self.spans is not None:
                    self.spans.append((position, size, None))
                position += size
            else:
                position = self.items(position, position + size, values, explicit, depth)
        return position

    def frame(self, frames: list[Values], start: int, size: int, explicit: bool) -> int:
        number, order, opening = len(frames), self.dataset.top.byte_order, start - 8
        if number == MAX_FRAMES:
            raise Unsupported(f"DICOM with more frames than the limit of {MAX_FRAMES:,}")
        learns = number < MAX_LAYOUT_FRAMES and start < MAX_HEADER_BYTES - MAX_LAYOUT_BYTES
        for known in (number, number - 1) if learns else ():
            layout = _layouts.get((order, explicit, known))
            if layout and (values := layout.read(self.content, opening)) is not None:
                _layouts[order, explicit, number] = layout
                frames.append(values)
                return opening + layout.size
        frames.append({})
        self.spans = [] if learns else None
        end = self.items(start, start + size, frames[-1], explicit, 1)
        if self.spans is not None and end - opening <= MAX_LAYOUT_BYTES:
            _layouts[order, explicit, number] = Layout(self.content, opening, end, self.spans)
        self.spans = None
        return end

    def pixels(self, start: int, length: int) -> int:
        end = self.fragments_end(start) if length == UNDEFINED else start + length
        if end > len(self.content):
            raise NotReady(CUT_SHORT, end)
        self.dataset.pixels = memoryview(self.content)[start:end]
        return end

    def fragments_end(self, position: int) -> int:
        for _ in range(4 * MAX_FRAMES):
            group, element, size = self.long_header(self.content, position)
            if group << 16 | element == SEQUENCE_END:
                return position
            if group << 16 | element != ITEM:
                break
            position += 8 + size
        raise NotReady(CUT_SHORT)
