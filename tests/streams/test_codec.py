import json
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from streams.codec import MAX_NESTING, decode_input, encode
from streams.errors import InputError
from streams.messages import Choice, Click, LoadModel, Volume
from tests.support.fuzz import malformed_messages, memory_cap


def header(**fields):
    return json.dumps({"sender": "a", "seq": 1, **fields}).encode()


def volume_header(**fields):
    return header(**{"type": "volume", "index": 0, "dtype": "int16", "shape": [2, 2, 2], **fields})


def nested(depth):
    return header(type="click", time=1)[:-1] + b',"x":' + b"[" * depth + b"]" * depth + b"}"


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    arrays.arrays(
        arrays.integer_dtypes() | arrays.floating_dtypes(sizes=(32, 64)),
        arrays.array_shapes(min_dims=3, max_dims=3, max_side=4),
    ),
    st.sampled_from([np.ascontiguousarray, np.asfortranarray, np.flipud]),
)
def test_a_volume_survives_in_any_byte_order_and_layout(data, arrange):
    received = decode_input(encode(Volume(index=3, series="s", data=arrange(data))))
    np.testing.assert_array_equal(received.data, arrange(data))
    assert (received.index, received.series) == (3, "s")
    assert received.data.flags.writeable


@pytest.mark.parametrize(
    "message",
    [
        Click(sender="t", seq=4, time=1.5, label="größe"),
        LoadModel(data=b"\0model"),
        Choice(options=["[" * 100, '\\"{' * 50]),
    ],
)
def test_other_inputs_survive(message):
    assert decode_input(encode(message)) == message


def test_unknown_fields_are_ignored_up_to_the_nesting_limit():
    assert decode_input([nested(MAX_NESTING - 1)]).time == 1


@pytest.mark.parametrize(
    ("frames", "cause"),
    [
        ([b"\xff"], "Malformed"),
        ([header(type="clack")], "clack"),
        ([header(type="click")], "time"),
        ([header(type="click", time="soon")], "time"),
        ([header(type="click", time=1), b"x"], "1 frame"),
        ([header(type="click", time=1, x="y" * 70_000)], "limit"),
        ([nested(MAX_NESTING)], "nests"),
        ([nested(30_000)], "nests"),
        ([volume_header()], "2 frame"),
        ([volume_header(), bytes(15)], "16 bytes"),
        ([volume_header(dtype="O"), bytes(64)], "dtype"),
        ([volume_header(shape=[4, 2]), bytes(16)], "3-D"),
        ([volume_header(shape=[1, 1, 2000]), bytes(4000)], "1024"),
        ([volume_header(shape=[1024] * 3), bytes(16)], "2147483648 bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_frames_are_refused_by_cause_before_any_large_allocation(frames, cause):
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=cause):
            decode_input(frames)
        assert tracemalloc.get_traced_memory()[1] < 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("data", [np.zeros((2, 2)), np.zeros((2, 2, 2), complex), None])
def test_an_array_that_is_no_volume_is_refused_by_the_sender(data):
    with pytest.raises(InputError, match="3-D"):
        encode(Volume(index=0, data=data))


@memory_cap()
def test_fuzzed_messages_are_read_or_refused():
    assert sum(1 for _ in malformed_messages(5000, seed=1)) == 5000
