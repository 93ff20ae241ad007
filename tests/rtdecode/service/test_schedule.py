import threading

import pytest

from replay.recording import Recording
from rtdecode.engine import Engine, Job
from streams.client import Client
from streams.messages import Aligned
from tests.support.service import PATIENCE, serving, wait_until


@pytest.mark.parametrize("fails", [False, True])
def test_a_job_runs_once_beside_the_engine_and_ends_as_a_recorded_input(
    tmp_path, monkeypatch, fails
):
    go_on, calls = threading.Event(), []

    def register():
        calls.append(go_on.wait(PATIENCE))
        if fails:
            raise ZeroDivisionError
        return Aligned(run_number=1)

    def results():
        with Recording(service.recording) as recording:
            return [entry.message.error for entry in recording.inputs(types=("aligned",))]

    monkeypatch.setattr(Engine, "job", lambda _: Job(1, register))
    with serving(record=tmp_path) as service, Client(service.address) as client:
        client.run_start("p", "r")
        client.episode_start()
        assert client.flush(PATIENCE)
        go_on.set()
        assert wait_until(results) == ["ZeroDivisionError" if fails else None]
        client.click()
        assert client.flush(PATIENCE)
        assert any(output.get("code") == "engine_fault" for output in client.poll()) == fails
    assert calls == [True]
