import logging
import os
import shutil
import time

import pytest

from streams.nifti_writer import write_image
from streams.scanner import Watcher
from streams.scanner import events as file_events
from streams.scanner.formats import read_file
from tests.support import scanner as synthetic
from tests.support.scanner import (
    NAME,
    assert_run,
    encoded,
    eventually,
    ge,
    mosaics,
    voxels,
    watching,
    write,
)

DATA, OTHER = voxels(), voxels(seed=1)
either_way = pytest.mark.parametrize("events", [True, False], ids=["events", "polling"])


def backdate(paths, newest_age, spacing=1.5):
    for steps, path in enumerate(reversed(paths)):
        os.utime(path, (time.time() - newest_age - steps * spacing,) * 2)


@either_way
def test_a_folder_that_does_not_exist_yet_and_new_subfolders(tmp_path, events):
    with watching(tmp_path / "export", events=events) as received:
        received.until(lambda: received.statuses)
        write(tmp_path / "export/a/b", mosaics(DATA))
        assert_run(received.wait(4), DATA)
        write(tmp_path / "export/a/c", mosaics(OTHER, series=6))
        assert_run(received.wait(8)[4:], OTHER)
    assert [(s.code, s.ok) for s in received.statuses] == [
        ("export_folder", False),
        ("export_folder", True),
    ]


@either_way
def test_a_share_that_drops_and_comes_back(tmp_path, events):
    share, away, files = tmp_path / "share", tmp_path / "away", mosaics(DATA)
    write(share, mosaics(OTHER, series=4), "old")
    with watching(share, events=events) as received:
        write(share, files[:1], "a")
        received.wait(1)
        share.rename(away)
        received.until(lambda: received.statuses)
        write(away, files[1:3], "b")
        away.rename(share)
        received.wait(3)
        write(share, files[3:], "c")
        assert_run(received.wait(4), DATA)
    assert [status.ok for status in received.statuses] == [False, True]


def test_events_that_stop_coming_lose_nothing(tmp_path, monkeypatch):
    files = mosaics(DATA)
    with watching(tmp_path) as received:
        write(tmp_path, files[:2], "a")
        received.wait(2)
        monkeypatch.setattr(file_events.FileEvents, "dispatch", lambda self, event: None)
        write(tmp_path, files[2:], "b")
        assert_run(received.wait(4), DATA)


def test_a_share_whose_folder_times_never_change(tmp_path, monkeypatch):
    monkeypatch.setattr("streams.scanner.folder._folder_time", lambda path: 1)
    with watching(tmp_path, events=False) as received:
        write(tmp_path / "new", mosaics(DATA))
        assert_run(received.wait(4), DATA)


@either_way
@pytest.mark.parametrize("temporary", [".{}.x7Qz", "{}.tmp", "incoming-{}"])
def test_a_renamed_file_is_used_once(tmp_path, events, temporary):
    with watching(tmp_path, events=events) as received:
        for number, one in enumerate(mosaics(DATA)):
            path = tmp_path / temporary.format(number)
            path.write_bytes(encoded(one))
            path.rename(tmp_path / f"{number}.dcm")
            received.wait(number + 1)
    assert_run(received.volumes, DATA)


def test_other_files_are_skipped_with_a_reason_and_no_names(tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    folder = tmp_path / f"20270102.{NAME}.12345"
    report = synthetic.dataset(SOPClassUID="1.2.840.10008.5.1.4.1.1.88.22", SOPInstanceUID="1.2")
    # Three planes of five slices, which GE numbers like three volumes.
    localiser = ge(OTHER[..., :3], series=1, NumberOfTemporalPositions=1)
    for number, one in enumerate(localiser):
        one.ImagePositionPatient = synthetic.position(number)
    anatomical = ge(OTHER[..., :1], series=2, NumberOfTemporalPositions=1)
    reference = mosaics(OTHER[..., :1], series=3, SeriesDescription=f"{NAME}_SBRef")
    diffusion = mosaics(OTHER, series=4, ImageType=["ORIGINAL", "PRIMARY", "DIFFUSION", "MOSAIC"])
    with watching(tmp_path) as received:
        others = [report, *localiser, *anatomical, *reference, *diffusion]
        write(folder, others, NAME)
        (folder / ".DS_Store").write_bytes(b"\0\0\0\1Bud1")
        (folder / f"{NAME}.txt").write_text(NAME)
        (folder / f"{NAME}.mnc").write_text(NAME)
        for reason in ("report", "reference scan", "diffusion", "hidden", "not an image", "MINC"):
            eventually(lambda reason=reason: reason in caplog.text)
        write(folder, mosaics(DATA), "run")
        assert_run(received.wait(4), DATA)
    assert "one volume, such as a localiser" in caplog.text
    assert [status.ok for status in received.statuses] == [False, True]
    for secret in ("plantedname", "20270102", tmp_path.name.lower(), "1.2.3"):
        assert secret not in (caplog.text + repr(received.messages)).lower()


def test_an_aborted_run_drops_its_partial_volume_and_a_new_run_begins(tmp_path):
    with watching(tmp_path) as received:
        write(tmp_path, ge(DATA)[:13], "a")
        received.wait(2)
        write(tmp_path, ge(OTHER, series=6), "b")
        volumes = received.wait(6)
    assert_run(volumes[:2], DATA[..., :2])
    assert_run(volumes[2:], OTHER)
    assert volumes[0].series != volumes[2].series


def test_dummy_volumes_are_dropped_from_each_series(tmp_path):
    with watching(tmp_path, dummy_volumes=3) as received:
        for count, run in enumerate([DATA, OTHER], 1):
            write(tmp_path / str(count), mosaics(run, series=count))
            assert_run(received.wait(count)[-1:], run[..., 3:])
    assert len(received.volumes) == 2


def test_the_folder_is_never_written_to(tmp_path):
    def state():
        return {path: path.stat().st_ctime_ns for path in (tmp_path, *tmp_path.rglob("*"))}

    backdate(write(tmp_path / "run", mosaics(DATA)), 1)
    before = state()
    with watching(tmp_path) as received:
        received.wait(4)
    assert state() == before


@either_way
@pytest.mark.parametrize("layout", [mosaics, ge])
@pytest.mark.parametrize("clock_error", [0, 3600, -3600])
def test_a_restart_delivers_the_series_in_progress_and_no_other(
    tmp_path, layout, events, clock_error
):
    files, staging = layout(DATA), tmp_path / "staging"
    quarter, share = len(files) // 4, tmp_path / "share"
    paths = write(share, layout(OTHER, series=4), "old")
    backdate(paths, 100)
    with watching(share, events=events) as first:
        paths += write(share, files[:quarter], "a")
        first.wait(1)
    paths += write(share, files[quarter:-quarter], "down")
    backdate(paths, 30 + clock_error)
    with watching(share, events=events) as second:
        for path in write(staging, files[-quarter:], "b"):
            backdate([path], clock_error)
            shutil.move(path, share)
        second.wait(4)
    assert_run(second.volumes, DATA)
    assert [volume.index for volume in second.volumes] == [0, 1, 2, 3]
    assert first.volumes[0].series == second.volumes[0].series


def test_a_series_that_ended_during_the_outage_is_delivered_if_named(tmp_path):
    files = mosaics(DATA)
    with watching(tmp_path) as first:
        paths = write(tmp_path, files[:1], "a")
        (volume,) = first.wait(1)
    backdate(paths + write(tmp_path, files[1:], "b"), 300)
    with watching(tmp_path, resume={volume.series}) as second:
        assert_run(second.wait(4), DATA)


@pytest.mark.parametrize(("age", "spacing"), [(60, 1.5), (0, 0)], ids=["finished", "just copied"])
def test_an_earlier_series_is_never_delivered(tmp_path, age, spacing):
    backdate(write(tmp_path, mosaics(OTHER, series=4), "old"), age, spacing)
    with watching(tmp_path) as received:
        write(tmp_path, mosaics(DATA), "new")
        received.wait(4)
    assert_run(received.volumes, DATA)


def test_a_restart_ignores_files_left_by_a_longer_run_of_the_same_names(tmp_path):
    def put(run, t):
        path = tmp_path / f"vol{t:03d}.nii"
        write_image(path, run[..., t], synthetic.AFFINE, 1.5)
        return path

    backdate([put(OTHER, t) for t in range(4)], 60)
    with watching(tmp_path) as first:
        put(DATA, 0)
        first.wait(1)
    put(DATA, 1)
    with watching(tmp_path) as second:
        for t in (2, 3):
            put(DATA, t)
            second.wait(t + 1)
    assert_run(second.volumes, DATA)
    assert first.volumes[0].series == second.volumes[0].series


def test_a_file_that_breaks_a_reader_raises_an_alarm_and_blocks_nothing(tmp_path, monkeypatch):
    def fragile(path):
        if path.endswith(NAME):
            raise RuntimeError(path)
        return read_file(path)

    monkeypatch.setattr("streams.scanner.arrivals.read_file", fragile)
    received = synthetic.Received()
    watcher = Watcher(tmp_path, received)
    watcher.start()
    try:
        (tmp_path / NAME).write_bytes(b"x")
        received.until(lambda: received.statuses)
        write(tmp_path, mosaics(DATA))
        assert_run(received.wait(4), DATA)
    finally:
        watcher.stop()
    assert received.statuses[0].text == "The watcher met an internal error (RuntimeError)."


def test_only_a_file_that_keeps_its_temporary_name_is_said_to_be_skipped(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    first, second = map(encoded, mosaics(DATA)[:2])
    with watching(tmp_path) as received:
        (tmp_path / ".2.dcm").write_bytes(second)
        (tmp_path / "1.dcm").write_bytes(first)
        received.wait(1)
        (tmp_path / ".2.dcm").rename(tmp_path / "2.dcm")
        received.wait(2)
        assert "temporary" not in caplog.text
        (tmp_path / "left.tmp").write_bytes(second)
        eventually(lambda: "temporary" in caplog.text)
