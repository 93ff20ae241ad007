"""Seeded malformed messages, and a memory cap to parse such input under."""

import contextlib
import json
import random

import numpy as np
import psutil

from streams.codec import decode_input, encode
from streams.errors import InputError
from streams.messages import Choice, Click, RunEnd, RunStart, Trigger, Volume

ODD_VALUES = [None, True, -1, 2**70, 1e308, "", "x" * 300, "\ud800", [], [[1]], {}, [0, 0, 0]]
VALID = [
    RunStart(participant="p", run="r"),
    Trigger(time=0.0, index=0),
    Click(time=1.0, label="a"),
    RunEnd(time=2.0, volumes=3),
    Choice(options=["a", "b"], choice="a", outcome=1.0, features={"a": 1.0, "b": 2.0}),
    Volume(index=0, tr=1.5, affine=np.eye(4).tolist(), data=np.ones((2, 3, 4), np.int16)),
]


@contextlib.contextmanager
def memory_cap(megabytes=512):
    """Allocating this much more raises MemoryError, in C libraries too. Only Linux has the cap."""
    if not psutil.LINUX:
        yield
        return
    process = psutil.Process()
    soft, hard = process.rlimit(psutil.RLIMIT_AS)
    process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + megabytes * 2**20, hard))
    try:
        yield
    finally:
        process.rlimit(psutil.RLIMIT_AS, (soft, hard))


def damage(data, rng):
    """`data` with a few bytes changed, inserted or cut."""
    damaged = bytearray(data)
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(damaged) + 1)
        damaged[at : at + rng.choice([0, 1, 1, 8])] = rng.randbytes(rng.choice([0, 1, 1, 3]))
    return bytes(damaged)


def malformed_messages(count, seed=0):
    """Frames that the codec refuses. It may raise nothing else on the way."""
    rng = random.Random(seed)
    valid = [[bytes(frame) for frame in encode(message)] for message in VALID]
    while count:
        header, *data = rng.choice(valid)
        fields = json.loads(header) | {"sender": f"fuzz{rng.randrange(5000)}"}
        fields["seq"] = rng.choice([1, 2, 3, rng.randrange(2**53)])
        header = json.dumps(fields).encode()
        match rng.randrange(100) // 19:
            case 0:
                header = damage(header, rng)
            case 1 | 2:
                fields[rng.choice(list(fields))] = rng.choice(ODD_VALUES)
                header = json.dumps(fields).encode()
            case 3:
                data = [rng.randbytes(rng.randrange(60)) for _ in range(rng.randrange(4))]
            case 4:
                header = rng.randbytes(rng.randrange(40))
            case _:
                filler = rng.choice([b"[", b'{"a":', b'"\\', b"9"]) * rng.choice([20, 200, 20_000])
                header = header[:-1] + b',"x":' + filler
        try:
            decode_input([header, *data])
        except InputError:
            count -= 1
            yield [header, *data]
