"""Replays through real sockets and files, against synthetic memory games."""

import subprocess
import sys
from types import SimpleNamespace

import msgspec
import numpy as np
import pytest

import rtdecode
from replay.bids import find_runs
from replay.faults import Faults
from replay.recorded_runs import recorded_runs
from replay.recording import Recording
from replay.timeline import run_messages
from rtdecode.engine import Engine, drive
from rtdecode.rehearsal import Pick, replay
from streams import messages as m
from streams.client import MAX_DATA_BYTES
from streams.errors import InputError
from streams.keys import issue
from streams.scanner import ExportWriter
from streams.sender import Sender
from tests.support.files import published, record, save, save_bold, scans
from tests.support.service import (
    ServeProcess,
    committed,
    free_port,
    read_until,
    rehearsal,
    run_ended,
    serving,
    wait_until,
)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    root = tmp_path_factory.mktemp("study")
    rtdecode.simulate(root / "bids", subjects=1, seed=3, whole_brain=False, jobs=1)
    model = rtdecode.fit(root / "bids", "memory-game", jobs=1)
    model.save(root / "study.model")
    run = find_runs(root / "bids")[0]
    messages = [message for _, message in run_messages(run, labels=True)]
    labels = committed(drive(Engine(model), messages))
    assert len(labels) >= 2 * len(run.events(False))
    return SimpleNamespace(
        root=root, model=model, bold=run.bold_path, run=run, messages=messages, labels=labels
    )


def heard(service, source, **options):
    """The outputs of the runs that the replay began."""
    outputs, before = [], service.session.run_number
    replay(source, service.address, on_output=outputs.append, **{"speed": 0, **options})
    return [output for output in outputs if output["run_number"] > before]


def command(*arguments):
    line = [sys.executable, "-m", "rtdecode", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True)


@pytest.mark.parametrize("pace", [{}, {"speed": 400}, {"speed": 100, "start": 200}])
def test_any_pace_commits_the_offline_labels(study, pace):
    with serving(study.model) as service:
        outputs = heard(service, study.root / "bids", pick=Pick(run="001"), **pace)
        assert committed(outputs) == study.labels
        assert list(service.labels.values()) == study.run.events(True).label


@pytest.mark.parametrize("seed", range(6))
def test_delay_duplication_and_reordering_change_no_label(study, seed):
    delay, duplicate, reorder = np.random.default_rng(seed).uniform([0, 0, 0], [8, 0.5, 0.5])
    faults = Faults(delay=delay, duplicate=duplicate, reorder=reorder, seed=seed)
    with serving(study.model) as service:
        assert committed(heard(service, study.bold, faults=faults)) == study.labels


@pytest.mark.parametrize("lost", [0, 7, 20])
def test_a_lost_click_leaves_the_next_episode_alone(study, lost):
    def second_episode(messages):
        outputs = drive(Engine(study.model), messages)
        return [
            (output.stage, step.onset, step.category)
            for output in outputs
            if isinstance(output, m.Steps)
            for step in output.steps
            if step.episode == 1
        ]

    click = [message for message in study.messages if isinstance(message, m.Click)][lost]
    expected = second_episode(study.messages)
    assert expected
    assert second_episode(sent for sent in study.messages if sent is not click) == expected


def test_volumes_can_go_through_a_watched_folder(study, tmp_path):
    with serving(study.model, watch=tmp_path) as service:
        assert committed(heard(service, study.bold, to_folder=tmp_path)) == study.labels
    with serving(study.model) as service:
        qualities = [o for o in heard(service, tmp_path) if o["type"] == "quality"]
    assert [quality["index"] for quality in qualities] == list(range(study.run.n_volumes))


def test_a_recording_plays_against_another_model_and_twice(study, tmp_path):
    recording = record(tmp_path, [m.Click(time=0), *study.messages])
    with serving() as service:
        assert (
            committed(heard(service, recording, model=study.root / "study.model")) == study.labels
        )
        for pick in (Pick(), Pick(run="1")):
            again = committed(heard(service, recording, pick=pick))
            assert [label[:2] for label in again] == [label[:2] for label in study.labels]


def test_volumes_that_a_wrong_model_refused_can_be_recovered(study, tmp_path, caplog):
    run = [m.RunStart(participant="p", run="r"), *scans(4), m.RunEnd(volumes=4)]
    recording = record(tmp_path / "wrong", run, study.model)
    assert recorded_runs(recording) == []
    assert "replay the recording into a service with no model" in caplog.text
    with serving(record=tmp_path / "again") as service:
        heard(service, recording)
    assert [run.n_volumes for run in recorded_runs(service.recording)] == [4]


def test_a_recording_with_time_outs_and_a_registration_repeats_exactly(tmp_path):
    rtdecode.simulate(tmp_path / "bids", subjects=1, seed=3, runs=1, jobs=1)
    overrides = {"wait.missing_volume": 0.1}
    model = rtdecode.fit(tmp_path / "bids", "memory-game", overrides=overrides, jobs=1)
    (run,) = find_runs(tmp_path / "bids")
    with (
        serving(model, record=tmp_path / "first") as first,
        Sender(first.address, name="task", quiet=True) as task,
        Sender(first.address, name="scanner") as scanner,
    ):
        task.put(m.Click(time=0))
        for due, message in run_messages(run, labels=True):
            if due > 60:
                break
            if not isinstance(message, m.Volume):
                task.put(message)
            elif message.index != 30:
                scanner.put(msgspec.structs.replace(message, data=np.roll(message.data, 1, 0)))
        wait_until(lambda: first.status().volumes_lost)
        task.put(m.RunEnd())
        wait_until(lambda: first.session.phase == "ended")
    with Recording(first.recording) as recording:
        kinds = {type(sent.message) for sent in recording.inputs(data=False)}
    assert kinds >= {m.Aligned, m.VolumeOverdue, m.VolumeLost}
    expected = published(first.recording)
    assert committed(expected)

    source = first.recording
    for speed in (0, 20):
        with serving(model, record=tmp_path / str(speed)) as again:
            heard(again, source, speed=speed)
        source = again.recording
        assert published(source) == expected

    with serving(model) as used:
        heard(used, first.recording)
        qualities = [o for o in heard(used, first.recording) if o["type"] == "quality"]
    assert len(qualities) == sum(isinstance(output, m.Quality) for output in expected)


def test_a_folder_that_nobody_watches_is_named(study, tmp_path):
    model = rtdecode.fit(study.bold, "memory-game", overrides={"wait.missing_volume": 0.1})
    with serving(model) as service, pytest.raises(InputError, match="Does it --watch"):
        heard(service, study.bold, to_folder=tmp_path)


def test_playing_only_the_scanner_needs_no_service(tmp_path):
    bold, nobody = save_bold(tmp_path / "run.nii"), f"127.0.0.1:{free_port()}"
    replay(bold, nobody, speed=0, to_folder=tmp_path / "export", volumes_only=True)
    assert len(list(tmp_path.glob("export/*/*.nii"))) == 6


def test_a_choice_table_gives_a_strategy_per_trial(tmp_path):
    rows = [f"{who},{trial},{'ab'[trial % 2]},1" for who in "xy" for trial in range(1, 6)]
    table = save(tmp_path / "choices.csv", "\n".join(["subject,trial,key,outcome", *rows]))
    outputs = []
    with serving() as service:
        replay(
            table,
            service.address,
            speed=0,
            pick=Pick(column={"choice": "key"}),
            on_output=outputs.append,
        )
    trials = [output["trial"] for output in outputs if output["type"] == "strategy"]
    assert len(trials) == 10
    assert trials[:5] == trials[5:]


def test_a_real_run_is_fed_but_never_ended(tmp_path):
    bold = save_bold(tmp_path / "run.nii")
    with serving() as service, Sender(service.address, name="task") as task:
        task.put(m.RunStart(participant="real", run="1"))
        task.finish()
        with pytest.raises(InputError, match="in the middle of a run"):
            heard(service, bold)
        heard(service, bold, volumes_only=True)
        assert (service.session.phase, service.session.participant) == ("running", "real")
        assert service.latest_volume.index == 5


@pytest.mark.parametrize("to_folder", [False, True])
def test_a_refusal_ends_the_command_with_its_cause(study, tmp_path, to_folder):
    bold, folder = save_bold(tmp_path / "run.nii", tr=0.8), tmp_path / "export"
    with serving(study.model, watch=folder) as service:
        options = ["--to-folder", folder] * to_folder
        result = command("replay", bold, "--address", service.address, *options)
        wait_until(lambda: service.session.phase == "aborted")
    assert result.returncode == 1
    assert "Error: The service refused the replay. Volume 0 has a TR of 0.8 s" in result.stderr


def test_no_service_is_said_and_ends_the_command(tmp_path):
    address = f"127.0.0.1:{free_port()}"
    result = command("replay", save_bold(tmp_path / "run.nii"), "--address", address, "--wait", 1)
    assert result.returncode == 1
    assert f"No service answered at tcp://{address} for 1 s" in result.stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"speed": -1}, "--speed is -1"),
        ({"start": 1e6}, "past the source's end"),
        ({"pick": Pick(subject="9")}, "No run has sub '9'. There are: 01"),
        ({"pick": Pick(series=3)}, "--series does not apply to a BIDS folder"),
    ],
)
def test_mistakes_are_named(study, options, cause):
    with serving() as service, pytest.raises(InputError, match=cause):
        heard(service, study.root / "bids", **options)


def test_a_watched_run_that_was_resumed_after_kills_repeats_exactly(tmp_path):
    run, export = rehearsal(whole_brain=True), tmp_path / "export"
    run.model.save(tmp_path / "model")
    scanner = ExportWriter(export)  # the folder is missing at first, which is recorded too
    with (
        ServeProcess(tmp_path, "--model", "model", "--watch", export) as service,
        Sender(service.address, name="task", subscribe=True, quiet=True) as task,
    ):
        for message in run.messages:
            if not isinstance(message, m.Volume):
                task.put(message)
                continue
            scanner.write(message)
            if message.index in (0, 30):  # about when the run is registered, and in its middle
                read_until(task, lambda output, index=message.index: output.get("index") == index)
                service.kill()
            elif message.index in (3, 33):
                service.start()
            elif message.index == 45:
                break
        task.put(m.RunEnd(volumes=46))
        read_until(task, run_ended)
        task.finish()
    (source,) = service.recordings()
    with Recording(source) as recording:
        assert len(recording.info.resumed) == 2
    assert [len(run.positions) for run in recorded_runs(source)] == [46]
    with serving(run.model, record=tmp_path / "again") as again:
        heard(again, source)
    assert committed(published(source))
    assert published(again.recording) == published(source)


def test_the_command_gets_in_with_a_key_and_only_with_one(tmp_path):
    issue(tmp_path, ["replay"], [])
    bold = save_bold(tmp_path / "run.nii")
    with serving(keys=tmp_path) as service:
        line = ("replay", bold, "--speed", 0, "--address", service.address)
        assert "does it need a --key?" in command(*line, "--wait", 0.5).stderr
        assert service.latest_volume is None
        result = command(*line, "--key", tmp_path / "clients" / "replay.key")
        assert result.returncode == 0, result.stderr
        assert service.latest_volume.index == 5


def test_a_model_too_large_to_send_is_told_the_other_way_in(tmp_path):
    with (model := tmp_path / "large.model").open("wb") as file:
        file.truncate(MAX_DATA_BYTES + 1)
    address = f"127.0.0.1:{free_port()}"
    result = command("control", "load-model", model, "--address", address)
    assert "rtdecode serve --model" in result.stderr
    with pytest.raises(InputError, match="rtdecode serve --model"):
        replay(save_bold(tmp_path / "run.nii"), address, model=model)
