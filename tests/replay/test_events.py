import contextlib

import numpy as np
import pytest

from replay.events import read_events, write_events
from replay.timeline import event_messages
from streams.errors import InputError
from tests.support.files import mutations, save
from tests.support.fuzz import memory_cap


def table(tmp_path, rows, header="onset duration trial_type"):
    lines = [header, *rows.split(", ")]
    return save(tmp_path / "run-2_events.tsv", "\n".join(lines).replace(" ", "\t"))


@pytest.mark.parametrize(
    ("rows", "steps"),
    [
        ("4 1 b, 0 2 a", [(0, 2, "a"), (4, 1, "b")]),
        ("-3 1 a, n/a n/a x, 2 0 b", [(-3, 1, "a"), (2, 0, "b")]),
        ("0 2 n/a, 4 1 b", [(0, 2, ""), (4, 1, "b")]),
        ("0 9 a, 4 1 b", [(0, 4, "a"), (4, 1, "b")]),
        ("1 5 long, 1 2 short", [(1, 0, "short"), (1, 5, "long")]),
        ("0 n/a a, 3 n/a b, 8 n/a c", [(0, 3, "a"), (3, 5, "b"), (8, 4, "c")]),
        ("5 n/a a", [(5, 0, "a")]),
        ("0 1 a, 300 900 b", [(0, 1, "a"), (300, 900, "b")]),
    ],
)
def test_rows_become_steps(tmp_path, rows, steps):
    events = read_events(table(tmp_path, rows), True, 302.5, 2.5)
    assert list(zip(events.onset, events.duration, events.label, strict=True)) == steps


def test_episodes_count_in_time_order(tmp_path):
    rows = "9 1 2, 0 1 n/a, 1 1 7, 2 1 n/a, 3 n/a 7.0"
    events = read_events(table(tmp_path, rows, "onset duration episode"), False)
    assert events.episode.tolist() == [0, 0, 0, 0, 1]
    assert events.duration[3] == 1
    with pytest.raises(InputError, match="line 4: episode '1' resumes"):
        read_events(table(tmp_path, "0 1 1, 1 1 2, 2 1 1", "onset duration episode"), False)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("0 1 a, 912 1 b", r"line 3: onset 912.0 s is past the run's end \(302.5 s\).*millisec"),
        ("0 1500 a, 9 1500 b", "line 2: duration 1500.0 s .*milliseconds"),
        ("0 -1 a", "line 2: duration -1.0 s is negative"),
        ("-1e9 1 a", "line 2: .*before the run"),
        ("n/a 1 a", "no onset but n/a"),
        ("0 1 " + "a" * 201, "line 2: trial_type is over 200"),
    ],
)
def test_faults_are_named(tmp_path, rows, cause):
    with pytest.raises(InputError, match=cause):
        read_events(table(tmp_path, rows), True, 302.5, 2.5)


def test_steps_never_depend_on_labels(tmp_path):
    labelled = read_events(table(tmp_path, "3 1 n/a, 0 n/a z, 3 2 a"), True)
    bare = read_events(table(tmp_path, "3 1, 0 n/a, 3 2", "onset duration"), False)
    assert bare.label is None
    assert event_messages(labelled) == event_messages(bare)


def test_written_events_read_back(tmp_path):
    events = read_events(table(tmp_path, "-1.001 0 =a, 0.1 0.2 n/a, 1234.56789 1 b"), True)
    write_events(tmp_path / "again.tsv", events)
    again = read_events(tmp_path / "again.tsv", True)
    assert event_messages(again, True) == event_messages(events, True)


def test_real_files_load_or_say_what_they_lack(data):
    paths, lacking = sorted((data / "events").glob("*.tsv")), []
    assert len(paths) == 13
    for path in paths:
        if "ses-meg" in path.name:
            with pytest.raises(InputError, match="no onset but n/a"):
                read_events(path, False)
            continue
        assert len(read_events(path, False)) == len(path.read_bytes().strip().splitlines()) - 1
        try:
            read_events(path, True)
        except InputError as error:
            lacking.append(str(error))
    assert len(lacking) == 3
    assert all("no column named trial_type" in text for text in lacking)


@memory_cap()
def test_fuzzed_tables_give_orderly_steps_or_are_refused(tmp_path):
    rows = "0 1.5 a 1, 1.5 n/a b 1, 7 0 n/a 2, 7 3 c 2"
    clean = table(tmp_path, rows, "onset duration trial_type episode").read_bytes()
    read = 0
    for content in mutations(clean, 3000, 2, b'\t\t\n\r,;| ".-+e#\x00\xff01234567899'):
        with contextlib.suppress(InputError):
            events = read_events(save(tmp_path / "fuzz.tsv", content), True)
            assert (events.duration >= 0).all()
            assert (np.diff(events.onset) >= events.duration[:-1] - 1e-6).all()
            times = [seconds for seconds, _ in event_messages(events)]
            assert times == sorted(times)
            read += 1
    assert read > 50
