import ast
import asyncio
import sys
from pathlib import Path

import numpy as np
import pytest

import streams.client
from replay.recording import Recording
from rtdecode.cli import connection
from streams.async_client import AsyncClient
from streams.client import Client
from streams.errors import InputError
from streams.messages import RunStart
from streams.sender import Sender
from tests.support.service import (
    PATIENCE,
    committed,
    free_port,
    read_until,
    rehearsal,
    run_ended,
    serving,
    wait_until,
)


def recorded(path):
    with Recording(path) as recording:
        return [entry.message for entry in recording.inputs() if entry.message.sender != "service"]


def test_the_file_stands_alone_in_the_syntax_of_python_3_8():
    tree = ast.parse(Path(streams.client.__file__).read_text(), feature_version=(3, 8))
    imported = {node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)}
    imported |= {node.names[0].name for node in ast.walk(tree) if isinstance(node, ast.Import)}
    assert imported - sys.stdlib_module_names == {"zmq"}
    assert connection.DEFAULT_ADDRESS == streams.client.DEFAULT_ADDRESS


def test_inputs_made_before_the_service_starts_arrive_in_order(tmp_path):
    port = free_port()
    with Client(f"127.0.0.1:{port}", clock=lambda: 7.0) as client:
        client.run_start("p01", 1)
        client.trigger(index=np.int64(0))
        client.episode_start()
        for click in range(600):
            client.click(np.float32(8 + click))
        assert not client.connected
        assert not client.flush(0)
        with serving(port=port, record=tmp_path) as service:
            assert client.flush(PATIENCE)
            assert client.connected
            assert client.stored
    inputs = recorded(service.recording)
    assert [message.seq for message in inputs] == list(range(1, 604))
    assert [message.time for message in inputs[1:]] == [7, 7, *range(8, 608)]


def test_a_client_outlives_one_service_and_joins_the_next():
    port = free_port()
    with Client(f"127.0.0.1:{port}") as client:
        for participant in ("first", "second"):
            with serving(port=port) as service:
                client.run_start(participant, "r")
                assert client.flush(PATIENCE)
                assert [output.get("participant") for output in client.poll()] == [participant]
                assert service.status().input_gaps == 0
                assert not client.stored


def test_a_bad_value_is_refused_by_name_and_never_stops_the_task():
    with serving() as service, Client(service.address) as client:
        bad = client.click(float("nan"))
        client.run_start("p", "r")
        assert client.flush(PATIENCE)
        assert [(error["seq"], "time" in error["text"]) for error in client.errors] == [(bad, True)]
        assert client.session["participant"] == "p"


def test_the_state_goes_stale_when_the_service_falls_silent():
    port = free_port()
    with Sender(f"127.0.0.1:{port}", subscribe=True) as client:
        with serving(rehearsal().model, port=port):
            for message in rehearsal().messages[:30]:
                client.put(message)
            client.finish()
            assert client.state["status"] == "provisional"
        wait_until(lambda: client.state["status"] == "stale")


def test_a_client_that_is_never_read_keeps_committed_steps_in_bounded_memory(monkeypatch):
    monkeypatch.setattr(streams.client, "MAX_UNREAD", 200)
    with serving(rehearsal().model) as service, Sender(service.address, subscribe=True) as client:
        for message in rehearsal().messages:
            client.put(message)
        client.finish()
        outputs = client.poll()
    assert len(outputs) <= 200 < outputs[-1]["seq"]
    assert committed(outputs) == rehearsal().labels


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"address": "127.0.0.1"}, "not a service's address"), ({"key": "no.key"}, "rtdecode keys")],
)
def test_a_wrong_address_or_key_is_named(options, cause):
    with pytest.raises(InputError, match=cause):
        Sender(**{"address": f"127.0.0.1:{free_port()}", **options})


def test_a_sender_can_lose_patience():
    with Sender(f"127.0.0.1:{free_port()}", patience=0.1) as sender:
        sender.put(RunStart(participant="p", run="r"))
        with pytest.raises(InputError, match="No service answered"):
            sender.finish()
        sender.close(0)


async def test_a_cancelled_receive_loses_nothing():
    with serving(rehearsal().model) as service, Sender(service.address, subscribe=True) as sender:
        async with AsyncClient(service.address, history=True) as client:
            outputs, cancelled, messages = [], 0, iter(rehearsal().messages)
            while not outputs or not run_ended(outputs[-1]):
                receiving = asyncio.create_task(client.receive())
                await asyncio.sleep(0)
                if message := next(messages, None):
                    sender.put(message)
                await asyncio.sleep(0.001 * (cancelled % 3))
                cancelled += receiving.cancel()
                await asyncio.wait([receiving])
                outputs += [] if receiving.cancelled() else [receiving.result()]
            assert cancelled
            assert outputs == read_until(sender, run_ended)


async def test_the_asyncio_client_sends_and_iterates_until_it_is_closed():
    with serving() as service:
        client = AsyncClient(service.address)
        assert await client.receive(timeout=0.01) is None
        client.run_start("p", "r")
        assert await client.flush(PATIENCE)
        await client.close()
        assert [output["participant"] async for output in client] == ["p"]
