import json
import pickle

import numpy as np
import pytest

from replay.bids import find_runs
from replay.export import export_recording
from replay.recorded_runs import recorded_runs
from replay.sources import training_runs
from streams import messages as m
from streams.errors import InputError
from tests.support.files import AFFINE, record, scans


def short_run(participant, series, label="a"):
    return [
        m.RunStart(participant=participant, run="../run"),
        m.Trigger(time=50),
        m.Click(time=51, label=label),
        *scans(3, series),
        m.RunEnd(time=56, volumes=3),
    ]


@pytest.fixture(scope="module")
def day(tmp_path_factory):
    first, second = scans(10, "one", skip=[4]), scans(5, "two", level=200)
    return record(
        tmp_path_factory.mktemp("day"),
        [
            m.Click(time=1, label="before any run"),
            first[0],
            m.RunStart(participant="p1", run="first"),
            m.Click(time=999, label="early"),
            m.Trigger(time=1002, index=1),
            m.Click(time=1003, label="=a"),
            m.Click(time=1003.001, label="doubled"),
            m.StepEnd(time=1004),
            *first[:0:-1],
            m.Click(time=1006),
            m.EpisodeEnd(time=1008),
            m.Click(time=1e9, label="another clock"),
            m.Click(time=1010, label="b"),
            m.Click(time=1100, label="after the scan"),
            m.RunEnd(),
            m.RunStart(participant="p1", run="second"),
            m.Trigger(time=0),
            m.Click(time=1, label="aborted"),
            *second[:3],
            m.RestartRun(),
            *second[3:],
            m.Trigger(time=20),
            m.Click(time=21, label="again"),
            *scans(4, "three", level=300),
            m.RunEnd(volumes=4),
            *short_run("p2", "four", label=None),
        ],
    )


def contents(run):
    events = run.events(run.has_labels)
    steps = zip(events.onset, events.duration, events.episode, strict=True)
    return [int(volume[0, 0, 0]) for volume in run.volumes()], list(steps), events.label


def test_each_run_gets_what_the_service_gave_it(day):
    runs = pickle.loads(pickle.dumps(recorded_runs(day)))  # as a worker receives them
    assert [(run.number, run.subject, run.title, run.lost) for run in runs] == [
        (1, "p1", "first", [4]),
        (3, "p1", "second", []),
        (4, "p2", "../run", []),
    ]
    assert contents(runs[0]) == (
        [100, 101, 102, 103, 103, 105, 106, 107, 108, 109],
        [(-1, 4, 0), (3, 1, 0), (6, 2, 0), (10, 90, 1)],
        ["early", "=a", "", "b"],
    )
    assert contents(runs[1]) == ([300, 301, 302, 303], [(1, 0, 0)], ["again"])
    assert contents(recorded_runs(day, aborted=True)[1])[::2] == ([200, 201, 202], ["aborted"])


def test_an_export_holds_the_same_runs_and_is_never_overwritten(day, tmp_path):
    written = export_recording(day, tmp_path, "game")
    assert written[1].name == "sub-p1_task-game_run-02_bold.nii.gz"
    for recorded, exported in zip(recorded_runs(day), find_runs(tmp_path), strict=True):
        assert contents(exported) == contents(recorded)
        assert (exported.tr, exported.subject) == (2, recorded.subject)
        np.testing.assert_array_equal(exported.affine, AFFINE)
    sidecar = json.loads(written[0].with_suffix("").with_suffix(".json").read_text())
    assert sidecar["FilledVolumes"] == [4]
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    with pytest.raises(InputError, match="already has every run"):
        export_recording(day, tmp_path, "game")
    (added,) = export_recording(day, tmp_path, "game", aborted=True)
    assert added.name == "sub-p1_task-game_run-03_bold.nii.gz"
    assert all(path.read_bytes() == content for path, content in before.items())


def test_training_takes_each_labelled_run_once(day, tmp_path, caplog):
    assert [run.number for run in training_runs([day, day.parent])] == [1, 3]
    assert "run 2: it was aborted" in caplog.text
    assert "run 4: its task sent no trigger, or no labelled click" in caplog.text
    unlabelled = record(tmp_path / "unlabelled", short_run("p", "s", label=None))
    with pytest.raises(InputError, match="no run to train on"):
        training_runs(unlabelled)
    labelled = record(tmp_path / "labelled", short_run("p", "s"))
    export_recording(labelled, tmp_path / "bids")
    assert len(training_runs([labelled, tmp_path / "bids"])) == 1


def test_participants_codes_stay_out_of_paths_and_apart(tmp_path):
    days = [["../../p1", "P1", "名前", "p1"], ["p_1", "P1"]]
    out, subjects = tmp_path / "a" / "b" / "bids", []
    for number, codes in enumerate(days):
        runs = [sent for series, code in enumerate(codes) for sent in short_run(code, str(series))]
        written = export_recording(record(tmp_path / str(number), runs), out)
        subjects += [path.relative_to(out).parts[0] for path in written]
    assert subjects == [f"sub-{name}" for name in ("p1", "P1x2", "unknown", "p1x3", "p1x4", "P1x2")]
    with pytest.raises(InputError, match="letters and digits"):
        export_recording(record(tmp_path / "2", short_run("p", "s")), out, task="../x")
