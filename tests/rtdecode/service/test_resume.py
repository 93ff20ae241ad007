import sqlite3
import textwrap
from contextlib import closing

import pytest

from replay.recording import Recording
from rtdecode.engine import Engine, drive
from rtdecode.service import resume
from streams.messages import Click, LoadModel, RunStart, SourceStatus, Strategy, Trigger
from streams.sender import Sender
from tests.support.crashes import replay_through_kills
from tests.support.service import (
    ServeProcess,
    committed,
    free_port,
    rehearsal,
    serving,
    wait_until,
)


class Day:
    """Lives of a service on one port and folder, seen by one sender that outlasts them."""

    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.sender = Sender(f"127.0.0.1:{self.port}", subscribe=True, quiet=True)

    def life(self, model, messages=()):
        with serving(model, port=self.port, record=self.folder) as service:
            for message in messages:
                self.sender.put(message)
            self.sender.finish()
        return service.recording

    def codes(self):
        return [output["code"] for output in self.sender.poll() if output["type"] == "notice"]


@pytest.fixture
def day(tmp_path):
    day = Day(tmp_path)
    with day.sender:
        yield day


def test_kills_at_random_points_lose_nothing(tmp_path):
    replay_through_kills(tmp_path, rehearsal(), kills=4, seed=0)


def test_late_in_the_day_only_the_current_run_is_replayed_with_the_loaded_model(day, monkeypatch):
    run = rehearsal()
    morning = [LoadModel(data=run.model.to_bytes()), *run.messages]
    expected = committed(drive(Engine(None), morning + run.messages))
    first = day.life(None, morning + run.messages[:100])
    handled, handle = [], Engine.handle

    def counting(engine, message):
        if message.sender == day.sender.sender:
            handled.append(message.seq)
        return handle(engine, message)

    monkeypatch.setattr(Engine, "handle", counting)
    assert day.life(None, run.messages[100:]) == first
    assert len(handled) == len(run.messages)
    assert committed(day.sender.poll()) == expected


def test_a_closed_recording_is_neither_resumed_nor_touched(day):
    first = day.life(rehearsal().model, rehearsal().messages)
    before = first.read_bytes()
    assert day.life(rehearsal().model) != first
    assert first.read_bytes() == before


def test_a_recording_made_with_another_model_is_not_resumed(day):
    first = day.life(rehearsal().model, rehearsal().messages[:20])
    assert day.life(None) != first
    assert day.life(rehearsal().model) == first  # the slip can be put right


def test_an_old_recording_is_not_resumed(day, monkeypatch):
    first = day.life(None, [RunStart(participant="p", run="r")])
    monkeypatch.setattr(resume, "RECENT_SECONDS", 0)
    assert day.life(None) != first


def test_the_recording_of_a_service_that_is_still_running_is_left_alone(tmp_path):
    with serving(record=tmp_path) as first, serving(record=tmp_path) as second:
        assert first.recording != second.recording


def test_a_damaged_recording_does_not_stop_the_service_from_starting(day, caplog):
    first = day.life(None, [RunStart(participant="p", run="r")])
    with closing(sqlite3.connect(first)) as database, database:
        database.execute("UPDATE inputs SET header = x'00'")
    assert day.life(None) != first
    assert "damaged" in caplog.text


def test_a_resume_from_a_recording_with_holes_says_so(day):
    run = rehearsal()
    path = day.life(run.model, run.messages[:100])
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("DELETE FROM inputs WHERE position = 50")
    day.life(run.model, run.messages[100:110])
    assert "resume_differs" in day.codes()


def test_outputs_that_a_crash_took_are_stored_again_before_anyone_is_served(day):
    run = rehearsal()
    path = day.life(run.model, run.messages[:-1])
    with closing(sqlite3.connect(path)) as database, database:
        n_outputs = database.execute("DELETE FROM outputs").rowcount
        database.execute("UPDATE progress SET handled = 0")
    with serving(run.model, port=day.port, record=day.folder) as service:
        assert service.hub.log.last >= n_outputs


def test_an_engine_bug_is_one_alarm_before_and_after_a_resume(day, monkeypatch):
    run, handle = rehearsal(), Engine.handle
    monkeypatch.setattr(
        Engine, "handle", lambda e, m: 1 / 0 if m.__class__ is SourceStatus else handle(e, m)
    )
    day.life(run.model, [*run.messages[:50], SourceStatus(code="a", text=""), *run.messages[50:99]])
    day.life(run.model, run.messages[99:])
    outputs = day.sender.poll()
    assert [output.get("code") for output in outputs].count("engine_fault") == 1
    assert committed(outputs) == run.labels


def test_an_input_that_kills_the_process_is_left_out_in_the_end(tmp_path):
    crashing = """
        import os
        from rtdecode.cli import main
        from rtdecode.engine import Engine
        handle = Engine.handle
        Engine.handle = lambda e, m: os._exit(9) if getattr(m, "label", 0) == "x" else handle(e, m)
        main()
    """
    with (
        ServeProcess(tmp_path, launcher=("-c", textwrap.dedent(crashing))) as service,
        Sender(service.address, subscribe=True, quiet=True) as sender,
    ):
        sender.put(Click(time=0, label="x"))
        sender.put(RunStart(participant="p", run="r"))
        for _ in range(resume.MAX_ATTEMPTS + 3):
            wait_until(lambda: service.process.poll() or sender.flush(0))
            if service.process.poll() is None:
                break
            service.launch()
        assert sender.flush(0)
    with Recording(service.recordings()[0]) as recording:
        fault, session = (entry.message for entry in recording.outputs())
    assert (fault.code, fault.cause.seq, session.participant) == ("engine_fault", 1, "p")


@pytest.mark.parametrize("value", [float("nan"), object()])
def test_an_output_that_cannot_be_stored_is_an_alarm_and_spares_the_recording(
    day, monkeypatch, value
):
    first = day.life(None, [RunStart(participant="p", run="r")])
    broken = Strategy(trial=1, next_choice={"a": value}, models={}, factors={})
    with monkeypatch.context() as patch:
        handle = Engine.handle
        patch.setattr(Engine, "handle", lambda e, m: handle(e, m) + [broken] * (m.seq == 2))
        day.life(None, [Trigger(time=0)])
    assert day.codes() == ["engine_fault"]
    assert day.life(None) == first
