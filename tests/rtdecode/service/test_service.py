import asyncio
import json
import random
import threading

import numpy as np
import pytest
from msgspec.structs import replace

import streams.hub
import streams.sequencer
from replay.recording import Recording
from rtdecode.engine import Engine, drive
from rtdecode.model import Model
from rtdecode.service import Service, ServiceSettings
from streams.client import Client
from streams.errors import InputError
from streams.messages import Click, RunStart, Volume, VolumeLost, VolumeOverdue
from streams.sender import Sender
from tests.support.fuzz import malformed_messages
from tests.support.service import (
    PATIENCE,
    RawClient,
    committed,
    read_until,
    rehearsal,
    run_ended,
    serving,
    wait_until,
)

START = RunStart(participant="p", run="r")


def play(address, messages):
    with Sender(address, subscribe=True) as sender:
        for message in messages:
            sender.put(message)
        sender.finish()
        return sender.poll()


def test_the_socket_commits_the_labels_of_offline_decoding():
    run = rehearsal()
    with serving(run.model) as service:
        outputs = play(service.address, run.messages)
    assert len(run.labels) > 50
    assert committed(outputs) == run.labels
    assert [output["seq"] for output in outputs] == list(range(1, len(outputs) + 1))


@pytest.mark.parametrize("seed", range(3))
def test_delay_repeats_and_reordering_within_the_window_commit_the_same_labels(seed):
    run, rng = rehearsal(), random.Random(seed)
    numbered = list(enumerate(run.messages, start=1))
    copies = numbered + rng.sample(numbered, len(numbered) // 4)
    with serving(run.model) as service, Sender(service.address, subscribe=True) as sender:
        for seq, message in sorted(copies, key=lambda copy: copy[0] + rng.uniform(0, 100)):
            sender.put(message, seq)
        sender.finish()
        assert committed(sender.poll()) == run.labels


def test_an_input_that_never_comes_is_given_up_aloud(monkeypatch):
    monkeypatch.setattr(streams.sequencer, "REORDER_SECONDS", 0.1)
    with serving() as service, Sender(service.address, subscribe=True) as sender:
        sender.put(START, seq=2)
        sender.finish()
        notice, session = sender.poll()
    assert (notice["code"], notice["cause"]) == ("input_lost", [sender.sender, 1])
    assert session["phase"] == "running"


def test_late_and_stalled_subscribers_catch_up():
    run = rehearsal()
    with serving(run.model) as service, RawClient(service.address) as stalled:
        stalled.send(type="hello", subscribe=True)
        stream = stalled.next("welcome")["stream"]
        told = play(service.address, run.messages)
        assert len(told) > streams.hub.MAX_UNCONFIRMED
        with Client(service.address) as late:
            summary = read_until(late, lambda output: output["seq"] == told[-1]["seq"])
        caught_up = [stalled.receive() for _ in range(streams.hub.MAX_UNCONFIRMED)]
        stalled.send(type="hello", subscribe=True)
        assert stalled.receive()["type"] == "welcome"  # nothing more was sent meanwhile
        while len(caught_up) < len(told):
            stalled.send(type="hello", subscribe=True, stream=stream, after=len(caught_up))
            caught_up += read_until(stalled, lambda message: "cause" in message)[-1:]
    assert caught_up == told
    assert committed(summary) == run.labels
    states = [output for output in told if output["type"] == "state"]
    assert [output for output in summary if output["type"] == "state"] == states[-1:]


def test_a_slow_step_holds_up_neither_acks_nor_heartbeats(monkeypatch, tmp_path):
    go_on, handle = threading.Event(), Engine.handle
    with serving(record=tmp_path) as service, RawClient(service.address) as raw:
        monkeypatch.setattr(Engine, "handle", lambda *call: go_on.wait(PATIENCE) and handle(*call))
        for seq in (1, 2):
            raw.put(START, seq)
            ack = raw.next("ack")
            assert (ack["seq"], ack["handled"], ack["stored"]) == (seq, 0, True)
        with Recording(service.recording) as recording:
            assert len(list(recording.inputs())) == 2
        raw.send(type="hello")
        raw.next("welcome")
        go_on.set()


def test_valid_traffic_decodes_correctly_between_malformed_messages():
    run = rehearsal()
    malformed = malformed_messages(10 * len(run.messages))
    with (
        serving(run.model) as service,
        RawClient(service.address) as raw,
        Sender(service.address, subscribe=True) as sender,
    ):
        for message in run.messages:
            for _ in range(10):
                raw.socket.send_multipart(next(malformed))
            sender.put(message)
            for _ in range(10):
                read_until(raw, lambda reply: reply.get("code") == "refused")
        sender.finish()
        assert committed(sender.poll()) == run.labels


def test_a_volume_of_the_wrong_shape_is_refused_to_its_sender_and_changes_nothing():
    run = rehearsal()
    last = next(m for m in reversed(run.messages[:40]) if isinstance(m, Volume))
    wrong = replace(last, index=last.index + 1, data=np.ones((3, 3, 3)))
    with serving(run.model) as service, Sender(service.address, subscribe=True) as sender:
        for message in [*run.messages[:40], wrong, *run.messages[40:]]:
            sender.put(message)
        sender.finish()
        assert [error["seq"] for error in sender.errors] == [41]
        assert committed(sender.poll()) == run.labels


@pytest.mark.parametrize(
    ("message", "sender", "seq"),
    [(VolumeLost(index=0), "a", 1), (START, "service", 1), (START, "a", 0)],
)
def test_a_client_cannot_pass_as_the_service(message, sender, seq):
    with serving() as service, RawClient(service.address) as raw:
        raw.put(message, seq, sender)
        assert raw.next("error")["code"] == "refused"


def test_another_protocol_version_is_refused_by_name():
    with serving() as service, RawClient(service.address) as raw:
        raw.send(type="hello", protocol=2)
        assert "not 2" in raw.next("error")["text"]


def test_clients_past_the_limit_are_turned_away(monkeypatch):
    monkeypatch.setattr(streams.hub, "MAX_CLIENTS", 1)
    with serving() as service, Client(service.address) as first, RawClient(service.address) as raw:
        wait_until(lambda: first.connected)
        raw.send(type="hello")
        assert raw.next("error")["code"] == "busy"


def test_inputs_past_the_rate_are_turned_away_and_arrive_when_resent(monkeypatch):
    monkeypatch.setattr(streams.hub, "MAX_INPUTS_PER_SECOND", 2)
    with serving() as service:
        with RawClient(service.address) as raw:
            for seq in range(1, 50):
                raw.put(START, seq)
            read_until(raw, lambda reply: reply.get("code") == "busy")
        outputs = play(service.address, [replace(START, run=str(run)) for run in range(3)])
    assert outputs[-1]["run"] == "2"


def test_a_time_out_is_a_recorded_input_and_the_recording_gives_the_same_outputs(tmp_path):
    run = rehearsal()
    with (
        serving(run.model, record=tmp_path) as service,
        Sender(service.address, subscribe=True) as sender,
    ):
        for message in run.messages[:60]:
            sender.put(message)
        read_until(sender, lambda output: output.get("level") == "alarm")
        for message in run.messages[60:]:
            sender.put(message)
        read_until(sender, run_ended)
    with Recording(service.recording) as recording:
        inputs = [entry.message for entry in recording.inputs()]
        told = [replace(entry.message, seq=0, published=0.0) for entry in recording.outputs()]
        model = Model.from_bytes(recording.model())
    assert any(isinstance(message, VolumeOverdue) for message in inputs)
    assert list(drive(Engine(model), inputs)) == told
    assert committed(told) == run.labels


def test_a_full_disk_raises_an_alarm_and_decoding_goes_on(tmp_path):
    run = rehearsal()
    with serving(run.model, record=tmp_path) as service:
        service._writer.database.execute("PRAGMA max_page_count = 1")  # as many as it has now
        with Sender(service.address, subscribe=True) as sender:
            for message in run.messages:
                sender.put(message)
            sender.finish()
            outputs = sender.poll()
            assert not sender.stored
    alarms = [output for output in outputs if output.get("code") == "not_recording"]
    assert alarms[0]["level"] == "alarm"
    assert "full" in alarms[0]["text"]
    assert committed(outputs) == run.labels


def test_a_taken_port_is_one_line_and_leaves_no_recording(tmp_path):
    with serving() as first:
        port = int(first.address.rpartition(":")[2])
        with pytest.raises(InputError, match=f"Port {port} is taken"):
            serving(port=port, record=tmp_path).__enter__()
    assert not list(tmp_path.iterdir())


async def test_the_in_process_interface():
    run = rehearsal()
    async with Service(run.model, ServiceSettings(port=0, record=None)) as service:
        assert (await service.submit(Click(time=0))).refusal
        for message in run.messages:
            receipt = await service.submit(message)
            assert receipt.refusal is None
        again = await service.submit(replace(START, sender="page", seq=1))
        assert await service.submit(replace(START, sender="page", seq=1)) == again
        assert service.session.run_number == 2


async def test_the_monitors_view_of_a_run():
    run = rehearsal()
    async with Service(run.model, ServiceSettings(port=0, record=None)) as service:
        await asyncio.to_thread(play, service.address, run.messages)
        outputs = []
        async for batch in service.subscribe(history=True):
            outputs += map(json.loads, batch)
            if any(map(run_ended, outputs)):
                break
        status = service.status()
    clicks = [message.label for message in run.messages if isinstance(message, Click)]
    volumes = [message for message in run.messages if isinstance(message, Volume)]
    assert committed(outputs) == run.labels
    assert service.labels == dict(enumerate(clicks))
    np.testing.assert_array_equal(service.latest_volume.data, volumes[-1].data)
    assert 0 < status.latency <= status.worst_latency
    assert status.volume_age >= status.latency
    assert (status.backlog, status.recording) == (0, False)
