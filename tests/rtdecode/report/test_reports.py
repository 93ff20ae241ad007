import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import rtdecode
from replay.recording import Recording
from rtdecode.preprocess import Space
from rtdecode.report.brain import weights_figure
from rtdecode.report.evaluation import write_evaluation_report
from rtdecode.report.history import read_history
from rtdecode.report.recording import write_recording_report
from streams import messages as m
from streams.errors import InputError
from streams.sender import Sender
from tests.support.service import rehearsal, serving


def record(folder, model, messages):
    with serving(model, record=folder) as service, Sender(service.address) as sender:
        for message in messages:
            sender.put(message)
        sender.finish()
    return service.recording


def text(path):
    page = path.read_text()
    assert not re.search(r'<script|(src|href)="(?!data:|#)', page)
    return " ".join(re.sub("<[^>]*>", " ", page).split())


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    second = [
        m.RunStart(participant="01", run="no scanner"),
        *(m.Click(time=time) for time in (1.0, 5.0, 9.0)),
        m.SourceStatus(code="share", text="The share is gone."),
        m.AbortRun(),
    ]
    return record(
        tmp_path_factory.mktemp("recordings"), rehearsal().model, rehearsal().messages + second
    )


def test_the_history_is_what_was_published(recording):
    with Recording(recording) as opened:
        first, second = read_history(opened).runs.values()
    for stage in ("smoothed", "offline"):
        told = [(stage, label.step, label.category) for label in first.told[stage]]
        assert told == [label for label in rehearsal().labels if label[0] == stage]
    clicks = [message for message in rehearsal().messages if isinstance(message, m.Click)]
    assert list(first.truth.values()) == [click.label for click in clicks]
    assert len(first.latencies["Volumes"]) == len(first.scans)
    delays = [np.median([label.delay for label in told]) for told in first.told.values()]
    assert delays == sorted(delays)
    assert (second.session.phase, len(second.told["provisional"])) == ("aborted", 3)


def test_the_command_writes_one_file_beside_the_recording(recording):
    subprocess.run([sys.executable, "-m", "rtdecode", "report", recording], check=True)
    shown = text(recording.with_suffix(".html"))
    smoothed, offline = (
        [c for s, _, c in rehearsal().labels if s == stage] for stage in ("smoothed", "offline")
    )
    truth = [message.label for message in rehearsal().messages if isinstance(message, m.Click)]
    shares = (f"{np.equal(smoothed, other).mean():.1%}" for other in (offline, truth))
    assert re.search(rf"smoothed {len(truth)} [\d.]+ s {' '.join(shares)}", shown)
    for part in (
        "aborted",
        "alarm The share is gone.",
        "99th",
        "clicks alone",
        rehearsal().model.digest,
    ):
        assert part in shown


@pytest.mark.parametrize(
    ("messages", "expected"),
    [
        ([], "holds no run"),
        ([m.RunStart(participant="p", run="r")], "has not been closed"),
        ([m.Volume(index=0, data=np.arange(1.0, 9.0).reshape(2, 4, 1))], "no model"),
        ([m.Choice(options=["a", "b"], choice="a", outcome=1.0)], "Decision strategies"),
    ],
)
def test_a_recording_with_little_in_it_has_a_report(tmp_path, messages, expected):
    write_recording_report(record(tmp_path, None, messages), tmp_path / "new" / "report.html")
    assert expected in text(tmp_path / "new" / "report.html")


def test_a_report_never_replaces_a_recording(recording, tmp_path):
    with pytest.raises(InputError, match="is a recording"):
        write_recording_report(recording, recording)
    (tmp_path / "notes.txt").write_text("These are notes.")
    with pytest.raises(InputError, match="not an rtdecode recording"):
        write_recording_report(tmp_path / "notes.txt", tmp_path / "report.html")


def test_the_evaluation_report_has_the_papers_views(tmp_path):
    rtdecode.simulate(tmp_path / "bids", 1, runs=3, games=1, whole_brain=False, jobs=1)
    result, path = (
        rtdecode.evaluate(tmp_path / "bids", "memory-game", jobs=1),
        tmp_path / "report.html",
    )
    write_evaluation_report(result, path)
    assert "Accuracy " + " ".join(f"{share:.1%}" for share in result.accuracy.values()) in text(
        path
    )
    assert path.read_text().count("<img") == 4
    write_evaluation_report(replace(result, category_weights=None), path)
    assert "no weights" in text(path)


@pytest.mark.parametrize(
    ("shape", "realigned"), [((12, 12, 10), True), ((9, 7, 1), False), ((30, 1, 1), False)]
)
def test_a_weight_is_drawn_where_its_region_lies(shape, realigned):
    labels = np.ones(shape, int)
    labels[:3] = 2  # first in the file, and on the head's right
    space = Space(np.ones(shape), np.diag([-3.0, 3, 3, 1]), labels > 0, labels, realigned)
    drawn = weights_figure(space, np.array([[-1.0, 1.0]]), ["a"]).axes[0].images[-1].get_array()
    assert (drawn[0, 0], drawn[0, -1]) == (-1, 1)
