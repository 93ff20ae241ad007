"""A whole synthetic scan day in one life of the service, steered by the commands."""

import pytest
from msgspec.structs import replace
from typer.testing import CliRunner

import rtdecode
from replay.bids import find_runs
from replay.timeline import run_messages
from rtdecode.cli import build_app
from rtdecode.engine import Engine, drive
from streams.errors import InputError
from streams.messages import Volume
from streams.sender import Sender
from tests.support.files import published
from tests.support.service import committed, serving


def succeed(*arguments):
    words = list(map(str, arguments))
    result = CliRunner().invoke(build_app((words[0],)), words, catch_exceptions=False)
    assert result.exit_code == 0, result.output


def messages(run, series=""):
    sent = [message for _, message in run_messages(run, labels=True)]
    return [replace(one, series=series) if isinstance(one, Volume) else one for one in sent]


def test_from_no_model_to_the_next_participant(tmp_path):
    bids, model_file = tmp_path / "bids", tmp_path / "today.model"
    rtdecode.simulate(bids, subjects=2, seed=5, runs=3, whole_brain=False, jobs=1)
    *training, third, visitor, _, _ = find_runs(bids)

    with serving(record=tmp_path / "day") as service, Sender(service.address) as task:
        at = ("--address", service.address)

        def scan(inputs):
            for message in inputs:
                task.put(message)
            task.finish()

        for run in training:
            succeed("replay", run.bold_path, "--speed", 0, *at)
        succeed(
            "fit", tmp_path / "day", "--config", "memory-game", "--out", model_file, "--jobs", 1
        )
        succeed("control", "load-model", model_file, *at)

        scan(messages(third, "aborted")[:40])
        with pytest.raises(InputError, match="A run is in progress"):
            succeed("control", "participant", "02", *at)
        succeed("control", "abort", *at)
        scan(messages(third, "restarted")[:40])
        succeed("control", "restart", *at)
        scan(messages(third, "finished")[1:])

        succeed("control", "participant", visitor.subject, *at)
        succeed("replay", visitor.bold_path, "--speed", 0, *at)

    outputs = published(service.recording)

    def labels(run_number):
        return committed(output for output in outputs if output.run_number == run_number)

    # The recording trains as its BIDS source does, and nothing of person 1 reaches person 2.
    model = rtdecode.fit([run.bold_path for run in training], "memory-game", jobs=1)
    assert labels(1) == labels(2) == []
    assert labels(6) == committed(drive(Engine(model), messages(visitor)))
    truth = third.events(True).label
    right = [truth[step] == label for stage, step, label in labels(5) if stage == "smoothed"]
    assert len(right) == len(truth)
    assert sum(right) > len(truth) / 2

    succeed("export", service.recording, "--out", tmp_path / "export")
    exported = find_runs(tmp_path / "export")
    assert [(run.subject, run.n_volumes, run.events(True).label) for run in exported] == [
        (run.subject, run.n_volumes, run.events(True).label) for run in (*training, third, visitor)
    ]

    # The whole day repeats, with its change of model, its abort and its restart.
    with serving(record=tmp_path / "again") as again:
        succeed("replay", service.recording, "--speed", 0, "--address", again.address)
    assert published(again.recording) == outputs
