import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import rtdecode
from replay.bids import find_runs
from replay.recording import Recording
from rtdecode.cli import build_app
from streams.client import Client
from streams.errors import InputError
from streams.messages import Click
from streams.sender import Sender
from tests.support.service import (
    PATIENCE,
    ServeProcess,
    committed,
    read_until,
    rehearsal,
    run_ended,
    serving,
)

TUTOR = Path(rtdecode.__file__).parents[1] / "examples" / "tutor.py"


def invoke(*arguments):
    app = build_app(("control", "keys"))
    return CliRunner().invoke(app, [str(argument) for argument in arguments])


def run_command(*arguments):
    command = [sys.executable, "-m", "rtdecode", *map(str, arguments)]
    return subprocess.run(command, check=True, timeout=4 * PATIENCE)


def test_a_held_out_haxby_run_is_decoded_live_for_a_client_in_another_process(data, tmp_path):
    held_out = find_runs(data / "haxby")[-1]
    training = tmp_path / "training"
    for path in (data / "haxby").rglob("*.*"):
        if "run-12" not in path.name:
            copy = training / path.relative_to(data / "haxby")
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(path.read_bytes())
    assert len(find_runs(training)) == 11
    assert "run-12" in held_out.bold_path.name
    run_command("fit", training, "--config", "generic", "--out", tmp_path / "model")
    with (
        ServeProcess(tmp_path, "--model", "model") as service,
        Client(service.address, history=True) as client,
    ):
        run_command("replay", held_out.bold_path, "--speed", 0, "--address", service.address)
        outputs = read_until(client, run_ended)
    smoothed = [category for stage, _, category in committed(outputs) if stage == "smoothed"]
    decoded = tmp_path / "decoded.tsv"
    run_command("decode", held_out.bold_path, "--model", tmp_path / "model", "--out", decoded)
    assert smoothed == [row.split("\t")[3] for row in decoded.read_text().splitlines()[1:]]
    truth = held_out.events(labels=True).label
    assert sum(a == b for a, b in zip(smoothed, truth, strict=True)) > len(truth) / 2
    assert sum(output["type"] == "state" for output in outputs) > held_out.n_volumes / 2


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send these to one process")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_closes_the_recording_and_exits_quietly(tmp_path, number):
    with ServeProcess(tmp_path) as service:
        service.process.send_signal(number)
        assert service.process.wait(PATIENCE) == 0
    assert "Traceback" not in service.log.read_text()
    assert list((tmp_path / "recordings").iterdir()) == service.recordings()
    with Recording(service.recordings()[0]) as recording:
        assert recording.info.closed


def test_each_control_is_a_recorded_input_that_works_with_issued_keys(tmp_path):
    rehearsal().model.save(tmp_path / "model")
    assert invoke("keys", tmp_path / "keys").exit_code == 0
    key = tmp_path / "keys/clients/task.key"
    with (
        serving(record=tmp_path, keys=tmp_path / "keys") as service,
        Client(service.address, key=key) as task,
    ):

        def control(*arguments):
            return invoke("control", *arguments, "--address", service.address, "--key", key)

        task.run_start("p01", "first")
        task.flush(PATIENCE)
        assert control("restart").exit_code == 0
        assert (service.session.run, service.session.run_number) == ("first", 2)
        assert control("abort").exit_code == 0
        assert service.session.phase == "aborted"
        assert isinstance(control("load-model", key).exception, InputError)
        assert control("load-model", tmp_path / "model").exit_code == 0
        assert service.session.model == rehearsal().model.digest
        assert control("participant", "p02").exit_code == 0
        assert service.session.participant == "p02"
    with Recording(service.recording) as recording:
        kinds = [type(entry.message).__name__ for entry in recording.inputs()]
        assert recording.model(rehearsal().model.digest)
    assert kinds[1:] == ["RestartRun", "AbortRun", "LoadModel", "LoadModel", "NextParticipant"]


def test_the_example_tutor_notices_when_the_learner_has_left_the_math_cards():
    run = rehearsal()
    with serving(run.model) as service, Sender(service.address) as sender:
        command = [sys.executable, TUTOR, "--address", service.address, "--once"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as tutor:
            sender.put(run.messages[0])
            assert "running" in tutor.stdout.readline()
            for message in run.messages[1:]:
                sender.put(message)
            lines = tutor.communicate(timeout=PATIENCE)[0].splitlines()
    hinted = [int(line.split()[1].rstrip(":")) for line in lines if "No math card" in line]
    truth = [message.label for message in run.messages if isinstance(message, Click)]
    cards = [[label for label in truth[: step + 1] if "_" in label][-3:] for step in hinted]
    assert hinted
    assert np.mean([label.startswith("verbal") for three in cards for label in three]) > 0.75
