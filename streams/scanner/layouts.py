"""Reads a frame's header in one step, if its tags and lengths are those of one walked before.

From volume to volume most of a frame's values keep their lengths, and so their places.
"""

import struct
from collections.abc import Iterable

# A value's start and length, and its tag if it is to be kept.
Span = tuple[int, int, int | None]


class Layout:
    """Of `content[start:end]`, in which every byte outside `spans` is a tag, a type or a length."""

    def __init__(self, content: bytes, start: int, end: int, spans: Iterable[Span]) -> None:
        self.size, self._tags = end - start, []
        skeleton, values, position = "", "", start
        for first, length, tag in spans:
            skeleton += f"{first - position}s{length}x"
            values += f"{first - position}x{length}{'s' if tag else 'x'}"
            position = first + length
            if tag:
                self._tags.append(tag)
        self._skeleton = struct.Struct(f"{skeleton}{end - position}s").unpack_from
        self._values = struct.Struct(values).unpack_from
        self._expected = self._skeleton(content, start)

    def read(self, content: bytes, start: int) -> dict[int, bytes] | None:
        """The kept values, or None if the header at `start` is laid out differently."""
        if start + self.size > len(content) or self._skeleton(content, start) != self._expected:
            return None
        return dict(zip(self._tags, self._values(content, start), strict=True))
