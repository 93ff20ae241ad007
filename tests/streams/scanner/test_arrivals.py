"""When a file counts as complete. The clock is ours, so load cannot change the outcome."""

import io
import os
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from streams.scanner import arrivals
from streams.scanner.events import Change
from tests.support.scanner import encoded, ge, mosaics, sample_files, voxels

DATA = voxels(shape=(16, 16, 5))
ROW_BYTES = 32


class Folder:
    def __init__(self, path):
        self.path, self.now, self.problems = path, 1000.0, []
        self.arrivals = arrivals.Arrivals(self.problems.append)

    def put(self, name, content, change=Change.FOUND):
        (self.path / name).write_bytes(content)
        self.arrivals.add(str(self.path / name), change)
        return self.after(0)

    def after(self, seconds):
        self.now += seconds
        return [arrival for arrival in self.arrivals.complete() if arrival]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    folder = Folder(tmp_path)
    monkeypatch.setattr(arrivals, "time", SimpleNamespace(monotonic=lambda: folder.now))
    return folder


def blanked(content, count):
    return content[:-count] + bytes(count)


def test_no_beginning_of_a_file_is_used_and_the_whole_is_used_at_once(folder):
    content = encoded(mosaics(DATA)[0])
    for size in [*range(0, len(content), 37), len(content) - 1]:
        assert not folder.put("a", content[:size], Change.CLOSED)
    assert folder.put("a", content)
    assert not folder.problems


def test_no_stage_of_filling_is_used(folder):
    content = encoded(mosaics(DATA)[0])
    last_voxel = len(content.rstrip(b"\0"))
    for size in range(0, last_voxel - 2, 37):
        assert not folder.put("a", blanked(content, len(content) - size))
        assert not folder.after(0.4)
    (arrival,) = folder.put("a", content)
    np.testing.assert_array_equal(arrival.parts[0].data, DATA[..., 0])
    assert not folder.problems


def test_the_empty_tiles_of_a_real_mosaic_raise_no_doubt(folder, data):
    name, content = sample_files(data, "siemens_mosaic_axial")[0]
    assert not folder.put(name, blanked(content, 119_196 + 2))
    assert folder.put(name, content)


def test_a_tail_like_that_of_earlier_volumes_raises_no_doubt(folder, data):
    files = sample_files(data, "ge_slices_descending")
    assert not folder.put(*files[0])
    assert folder.after(arrivals.SLIGHT_SECONDS)
    assert folder.put(*files[15])
    assert not folder.put(files[30][0], blanked(files[30][1], 200))


def test_a_close_settles_a_slight_doubt_but_not_a_gross_one(folder):
    content = encoded(ge(DATA)[0])
    assert not folder.put("a", blanked(content, 10 * ROW_BYTES), Change.CLOSED)
    assert folder.put("b", blanked(content, ROW_BYTES), Change.CLOSED)
    assert not folder.after(arrivals.GROSS_SECONDS - 0.1)
    assert folder.after(0.2)


def test_the_next_file_settles_a_slight_doubt(folder):
    first, second = map(encoded, ge(DATA)[:2])
    assert not folder.put("a", blanked(first, ROW_BYTES))
    os.utime(folder.path / "a", (1, 1))
    assert len(folder.put("b", second)) == 1
    assert folder.after(0.1)


def test_a_file_known_to_be_open_waits_longer(folder):
    first, second = map(encoded, ge(DATA)[:2])
    assert folder.put("a", first, Change.CLOSED)
    assert not folder.put("b", blanked(second, ROW_BYTES), Change.WRITTEN)
    assert not folder.after(arrivals.OPEN_SECONDS - 1)
    assert folder.put("b", second, Change.WRITTEN)


def test_filling_is_seen_even_if_time_and_size_do_not_change(folder):
    content, path = encoded(ge(DATA)[0]), folder.path / "a"
    assert not folder.put("a", blanked(content, 14 * ROW_BYTES))
    written = path.stat().st_mtime_ns
    for rows in (12, 10, 8):
        path.write_bytes(blanked(content, rows * ROW_BYTES))
        os.utime(path, ns=(written, written))
        assert not folder.after(1.5)
    path.write_bytes(content)
    os.utime(path, ns=(written, written))
    assert folder.after(0.1)


def test_a_locked_file_is_read_once_it_is_free(folder, monkeypatch):
    plain_open = Path.open

    def locked(path, mode="r", *arguments, **options):
        if mode == "rb":
            raise PermissionError(13, "in use by another process", str(path))
        return plain_open(path, mode, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", locked)
        assert not folder.put("a", encoded(mosaics(DATA)[0]))
        assert not folder.after(arrivals.REPORT_SECONDS + 1)
    assert [str(problem) for problem in folder.problems] == [
        "a file that is locked or may not be read"
    ]
    assert len(folder.after(2) + folder.after(2)) == 1


def test_a_writer_that_overtakes_the_read_leaves_no_hole(folder, monkeypatch):
    content, plain_open = encoded(ge(DATA)[0]), Path.open

    class Overtaken(io.FileIO):
        def readall(self):
            return super().readall()[:-300] + bytes(100) + content[-200:]

    def opened(path, mode="r", *arguments, **options):
        return Overtaken(path) if mode == "rb" else plain_open(path, mode, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", opened)
        assert not folder.put("a", content)
    assert folder.after(0.1)
