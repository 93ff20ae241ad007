"""Named arrays and a JSON header in one file, with no pickle."""

import io
import math
import zipfile
from typing import Any

import msgspec
import numpy as np

from rtdecode.arrays import Arrays

MAX_UNPACKED_BYTES = 2_000_000_000
MAX_ARRAYS = 200


def pack(header: dict[str, Any], arrays: Arrays) -> bytes:
    buffer = io.BytesIO()
    text = np.frombuffer(msgspec.json.encode(header), np.uint8)
    np.savez_compressed(buffer, allow_pickle=False, header=text, **arrays)
    return buffer.getvalue()


def unpack(data: bytes) -> tuple[dict[str, Any], Arrays]:
    """Sizes are checked before anything is allocated."""
    arrays = {}
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = archive.infolist()
        if len(members) > MAX_ARRAYS or sum(m.file_size for m in members) > MAX_UNPACKED_BYTES:
            raise ValueError(
                f"it unpacks to over {MAX_UNPACKED_BYTES:,} bytes or {MAX_ARRAYS} arrays"
            )
        for member in members:
            with archive.open(member) as file:
                np.lib.format.read_magic(file)
                shape, _, dtype = np.lib.format.read_array_header_1_0(file)
                if math.prod(shape) * max(dtype.itemsize, 1) > member.file_size:
                    raise ValueError(f"{member.filename} is smaller than it claims")
                file.seek(0)
                name = member.filename.removesuffix(".npy")
                arrays[name] = np.lib.format.read_array(file, allow_pickle=False)
    return msgspec.json.decode(arrays.pop("header").tobytes(), type=dict), arrays
