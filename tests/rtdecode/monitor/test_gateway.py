import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import aiohttp
import pytest
from msgspec.structs import replace

from rtdecode.monitor import gateway, sockets
from streams.codec import encode
from tests.support.service import committed, rehearsal, run_ended
from tests.support.web import TOKEN, call, web_service

START = {"type": "run_start", "participant": "p", "run": "r"}
BINARY = {"Content-Type": "application/octet-stream"}


@pytest.fixture
def monitor():
    with web_service(rehearsal().model) as (_, monitor):
        yield monitor


def numbered(*inputs, first=1):
    return [{**fields, "sender": "me", "seq": seq} for seq, fields in enumerate(inputs, first)]


def click(time):
    return {"type": "click", "time": time}


def test_a_run_over_http_gives_the_offline_labels(monitor):
    for message in rehearsal().messages:
        frames = encode(message)
        headers = BINARY if len(frames) > 1 else {}
        status, reply = call(monitor, "/inputs", b"\n".join(frames), headers=headers)
        assert (status, reply["receipts"][0]["refusal"]) == (200, None)
    outputs, place = [], {"history": "true"}
    while not (outputs and run_ended(outputs[-1])):
        _, reply = call(monitor, f"/outputs?{urlencode(place)}")
        outputs += reply.pop("outputs")
        place = reply
    assert committed(outputs) == rehearsal().labels


async def test_a_run_over_a_websocket_gives_the_offline_labels(monitor):
    outputs, hello = [], {"type": "hello", "subscribe": True}
    async with (
        aiohttp.ClientSession(monitor.address) as http,
        http.ws_connect(f"/socket?token={TOKEN}") as socket,
    ):
        await socket.send_json(hello)
        hello["stream"] = (await socket.receive_json())["stream"]
        for seq, message in enumerate(rehearsal().messages, 1):
            frames = encode(replace(message, sender="me", seq=seq))
            await (
                socket.send_bytes(b"\n".join(frames))
                if frames[1:]
                else socket.send_str(frames[0].decode())
            )
            while (reply := await socket.receive_json()).get("handled") != seq:
                outputs += [reply] * ("cause" in reply)
            await socket.send_json(hello | {"after": outputs[-1]["seq"]})
    assert committed(outputs) == rehearsal().labels


def test_a_repeated_list_counts_once(monitor):
    batch = numbered(START, click(1), click(2))
    for body in (batch, urlencode({"json": json.dumps(batch)}).encode()):
        _, reply = call(monitor, "/inputs", body)
        assert [receipt["seq"] for receipt in reply["receipts"]] == [1, 2, 3]
        assert reply["state"]["step"] == 1


def test_a_bad_input_is_refused_alone_and_leaves_no_gap(monitor):
    _, reply = call(monitor, "/inputs", numbered(click(0), START, click("soon"), click(2)))
    no_run, _, malformed, fine = (receipt["refusal"] for receipt in reply["receipts"])
    assert "run_start" in no_run
    assert "$.time" in malformed
    assert (fine, reply["state"]["step"], reply["service"]["input_gaps"]) == (None, 0, 0)


def test_a_hello_names_the_client_and_spares_a_new_service_the_wait(monitor):
    hello = {"type": "hello", "name": "MATLAB", "sender": "me", "acked": 40}
    _, reply = call(monitor, "/inputs", [hello, *numbered(START, first=41)])
    assert (reply["session"]["phase"], reply["service"]["input_gaps"]) == ("running", 0)
    assert len(reply["receipts"]) == 1


@pytest.mark.parametrize(
    "sender", [{}, {"sender": "me", "seq": 1}, {"sender": "service", "seq": 1}]
)
def test_a_client_cannot_make_the_services_own_inputs(monitor, sender):
    _, reply = call(monitor, "/inputs", [START, {"type": "volume_overdue", "index": 0, **sender}])
    assert "service" in reply["receipts"][1]["refusal"]
    assert reply["alarms"] == []


def test_the_state_has_standing_alarms_and_no_belief_from_an_aborted_run(monitor):
    fault = {"type": "source_status", "code": "share", "text": "Gone"}
    _, reply = call(monitor, "/inputs", [START, click(1), fault])
    assert [alarm["text"] for alarm in reply["alarms"]] == ["Gone"]
    call(monitor, "/inputs", [fault | {"ok": True}, {"type": "abort_run"}])
    _, reply = call(monitor, "/state")
    assert (reply["alarms"], reply["state"]) == ([], None)


def test_a_poll_waits_for_the_next_output(monitor):
    _, place = call(monitor, "/outputs")
    query = f"/outputs?stream={place['stream']}&after={place['after']}"
    assert call(monitor, f"{query}&wait=0.01")[1]["outputs"] == []
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(call, monitor, f"{query}&wait=30")
        call(monitor, "/inputs", START)
        assert waiting.result()[1]["outputs"][0]["phase"] == "running"


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/inputs", b"", 400, "JSON"),
        ("/inputs", b"\xff\xfe", 400, "JSON"),
        ("/inputs", b"[{", 400, "Malformed"),
        ("/inputs", b"[" * 5000, 400, "nests deeper"),
        ("/inputs", [{}] * 257, 400, "256"),
        ("/inputs", [" " * 70_000], 400, "limit"),
        ("/inputs", [" " * gateway.MAX_FORM_BYTES], 413, "size"),
        ("/outputs?after=-1", None, 400, "after"),
        ("/outputs?wait=nan", None, 400, "wait"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_bad_request_names_its_cause(monitor, path, body, status, cause):
    answer, reply = call(monitor, path, body)
    assert answer == status
    assert cause in reply["text"]


async def test_websockets_have_limits(monitor, monkeypatch):
    monkeypatch.setattr(gateway, "MAX_MESSAGE_BYTES", 1000)
    monkeypatch.setattr(sockets, "MAX_SOCKETS", 1)
    path = f"/socket?token={TOKEN}"
    async with aiohttp.ClientSession(monitor.address) as http, http.ws_connect(path) as socket:
        with pytest.raises(aiohttp.WSServerHandshakeError, match="429"):
            await http.ws_connect(path)
        await socket.send_bytes(b"\xff")
        assert (await socket.receive_json())["code"] == "refused"
        await socket.send_bytes(bytes(2000))
        assert (await socket.receive()).data == aiohttp.WSCloseCode.MESSAGE_TOO_BIG
