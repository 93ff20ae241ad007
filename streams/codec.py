"""Messages as frames: a JSON header, and a raw frame for a volume or a model."""

import itertools
import math
import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal, TypeVar

import msgspec
import numpy as np
from msgspec.structs import replace

from streams.client import MAX_DATA_BYTES, MAX_HEADER_BYTES
from streams.errors import InputError
from streams.messages import AnyInput, AnyOutput, Input, LoadModel, Volume

MAX_NESTING = 16
MAX_SIDE = 1024
ASSUMED_AFFINE = np.diag([3.0, 3.0, 3.0, 1.0])  # of a volume that is sent with none

Buffer = bytes | bytearray | memoryview
T = TypeVar("T")

Side = Annotated[int, msgspec.Meta(ge=1, le=MAX_SIDE)]
Dtype = Literal[
    "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64", "float32", "float64"
]


class Layout(msgspec.Struct):
    """The keys of a volume's header that describe its little-endian data frame."""

    dtype: Dtype
    shape: tuple[Side, Side, Side]
    order: Literal["C", "F"] = "C"


_INPUTS = msgspec.json.Decoder(AnyInput)
_OUTPUTS = msgspec.json.Decoder(AnyOutput)
_LAYOUTS = msgspec.json.Decoder(Layout)
_ALL_BUT_BRACKETS = re.compile(rb'"(?:[^"\\]|\\.)*+"?|[^"\[\]{}]+', re.DOTALL)


def encode(message: msgspec.Struct) -> list[Buffer]:
    """The frames of any message. A volume's data frame may share memory with its array."""
    if not isinstance(message, Volume | LoadModel):
        return [msgspec.json.encode(message)]
    header = msgspec.to_builtins(replace(message, data=None))
    del header["data"]
    data = message.data
    if isinstance(message, Volume):
        array = np.asarray(data)
        order: Any = "F" if np.isfortran(array) else "C"
        header |= {"dtype": array.dtype.name, "shape": array.shape, "order": order}
        _layout(msgspec.json.encode(header))
        little_endian = array.astype(array.dtype.newbyteorder("<"), copy=False)
        data = little_endian.ravel(order).view(np.uint8).data
    _check_size(data, MAX_DATA_BYTES, "data frame")
    return [msgspec.json.encode(header), data]


def decode_input(frames: Sequence[Buffer]) -> Input:
    """Raises InputError, naming the cause, unless `frames` hold one valid input."""
    return attach_data(decode_input_header(frames[0]), frames)


def decode_input_header(header: Buffer) -> Input:
    """An input without its `data`."""
    return parse_header(header, _INPUTS)


def decode_output(header: Buffer) -> AnyOutput:
    return _parse(header, _OUTPUTS)


def parse_header(header: Buffer, decoder: "msgspec.json.Decoder[T]") -> T:
    """Checks the limits on size and nesting, and only then parses."""
    _check_size(header, MAX_HEADER_BYTES, "header")
    text = bytes(header)
    if text.count(b"[") + text.count(b"{") > MAX_NESTING:
        brackets = _ALL_BUT_BRACKETS.sub(b"", text)
        depths = itertools.accumulate(1 if bracket in b"[{" else -1 for bracket in brackets)
        if any(depth > MAX_NESTING for depth in depths):
            raise InputError(f"The header nests deeper than the limit of {MAX_NESTING} levels.")
    return _parse(text, decoder)


def attach_data(message: Input, frames: Sequence[Buffer]) -> Input:
    """Completes the message parsed from `frames[0]` with its data frame, if its type has one."""
    expected = 2 if isinstance(message, Volume | LoadModel) else 1
    if len(frames) != expected:
        kind = message.__struct_config__.tag
        raise InputError(f"A {kind} message has {expected} frame(s), not {len(frames)}.")
    _check_size(frames[-1], MAX_DATA_BYTES, "data frame")
    if isinstance(message, Volume):
        message.data = _array(_layout(frames[0]), frames[1])
    elif isinstance(message, LoadModel):
        message.data = bytes(frames[1])
    return message


def _array(layout: Layout, data: Buffer) -> np.ndarray:
    dtype = np.dtype(layout.dtype).newbyteorder("<")
    needed = math.prod(layout.shape) * dtype.itemsize
    if len(data) != needed:
        shape = "×".join(map(str, layout.shape))
        raise InputError(
            f"A {shape} volume of {layout.dtype} takes {needed} bytes, "
            f"but its data frame has {len(data)}."
        )
    # The copy is aligned and writable, so kernels see one array type whatever the source.
    flat = np.frombuffer(data, dtype).astype(layout.dtype)
    return flat.reshape(layout.shape, order=layout.order)


def _layout(header: Buffer) -> Layout:
    return _parse(header, _LAYOUTS, f" A volume is a 3-D array, at most {MAX_SIDE} voxels a side.")


def _parse(header: Buffer, decoder: "msgspec.json.Decoder[T]", hint: str = "") -> T:
    try:
        return decoder.decode(header)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"Malformed message: {error!s:.200}.{hint}") from None


def _check_size(frame: Buffer, limit: int, name: str) -> None:
    if len(frame) > limit:
        raise InputError(f"The {name} has {len(frame):,} bytes. The limit is {limit:,}.")
