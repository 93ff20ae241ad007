"""Choices through the service, its recording, and replay. There is no scanner and no model."""

import subprocess
import sys

import msgspec
import pytest

from replay.recording import Recording
from rtdecode import Client, strategy
from streams.messages import Choice
from tests.support.service import ServeProcess, read_until, serving


@pytest.fixture(scope="module")
def simulation():
    return strategy.simulate(subjects=2, trials=20)


def essence(outputs):
    return [
        [output[key] for key in ("trial", "next_choice", "models", "factors")]
        for output in msgspec.to_builtins(list(outputs))
        if output["type"] == "strategy"
    ]


def offline(trials):
    return essence(map(strategy.StrategyTracker().update, trials.messages()))


def send(client, messages):
    for trial in messages:
        seq = client.choice(trial.options, trial.choice, trial.outcome, trial.features)
    return read_until(client, lambda output: output["cause"] == [client.sender, seq])


def recorded(folder):
    outputs = []
    for path in sorted(folder.glob("*.sqlite"), key=lambda path: path.stat().st_mtime_ns):
        with Recording(path) as recording:
            outputs += [output.message for output in recording.outputs()]
    return essence(outputs)


def replay(source, folder, *options):
    with serving(record=folder) as service:
        command = ["replay", source, "--speed", "0", "--address", service.address, *options]
        subprocess.run([sys.executable, "-m", "rtdecode", *map(str, command)], check=True)
    return recorded(folder)


def test_live_recorded_and_replayed_beliefs_are_the_offline_ones(simulation, tmp_path):
    trials = simulation.people["1"]
    with serving(record=tmp_path / "live") as service, Client(service.address) as client:
        client.send("next_participant", participant="1")
        outputs = send(client, trials.messages()[:10])
        refusal = send(client, [Choice(options=list(trials.options), choice="pink", outcome=1)])
        outputs += send(client, trials.messages()[10:])
    assert refusal[-1]["code"] == "refused"
    assert essence(outputs) == recorded(tmp_path / "live") == offline(trials)
    (recording,) = (tmp_path / "live").glob("*.sqlite")
    assert replay(recording, tmp_path / "again") == offline(trials)


def test_a_table_is_replayed_with_a_fresh_tracker_for_each_person(simulation, tmp_path):
    simulation.save(tmp_path / "choices.tsv")
    expected = [belief for trials in simulation.people.values() for belief in offline(trials)]
    assert replay(tmp_path / "choices.tsv", tmp_path / "recordings") == expected


def test_the_belief_survives_a_run_boundary_and_a_crash(simulation, tmp_path):
    trials = simulation.people["1"]
    with ServeProcess(tmp_path) as service, Client(service.address) as client:
        client.run_start("1", "first")
        outputs = send(client, trials.messages()[:8])
        client.run_end(volumes=0)
        client.run_start("1", "second")
        outputs += send(client, trials.messages()[8:14])
        service.kill()
        service.start()
        outputs += send(client, trials.messages()[14:])
    assert essence(outputs)[-6:] == offline(trials)[-6:]
