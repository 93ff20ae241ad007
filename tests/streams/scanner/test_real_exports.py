import json
import os
import random
import time

import nibabel
import numpy as np
import pytest

from streams.scanner import convert, read_export
from tests.support.scanner import EXPORTS, assert_run, sample_files, watching


@pytest.mark.parametrize("name", EXPORTS)
def test_convert_matches_the_reference(data, tmp_path, name):
    folder = data / "scanner" / name
    convert(folder / "in", tmp_path / "run.nii")
    ours = nibabel.as_closest_canonical(nibabel.load(tmp_path / "run.nii"))
    expected = nibabel.as_closest_canonical(nibabel.load(folder / "expected.nii.gz"))
    np.testing.assert_allclose(ours.get_fdata(), expected.get_fdata(), rtol=2e-7)
    tr = json.loads((folder / "expected.json").read_text())["tr_s"]
    assert ours.header.get_zooms()[3] == pytest.approx(tr)
    if name != "philips_parrec_realtime":
        np.testing.assert_allclose(ours.affine, expected.affine, atol=0.01)


def test_a_philips_dump_is_placed_by_its_slice_lines(data):
    export = read_export(data / "scanner/philips_parrec_realtime/in")
    centres = nibabel.affines.apply_affine(export.affine, [[39.5, 39.5, 0], [39.5, 39.5, 14]])
    # The first and last slice lines, turned from (ap, fh, rl) to right, anterior, superior.
    np.testing.assert_allclose(centres, [[-1.7, 15.8, 14.3], [-0.4, 15.8, 70.2]], atol=0.11)


def test_a_later_echo_is_read_when_it_is_the_only_one(data, tmp_path):
    for name, content in sample_files(data, "siemens_mosaic_multiecho")[1::2]:
        (tmp_path / name).write_bytes(content)
    expected = nibabel.load(data / "scanner/siemens_mosaic_multiecho/expected_echo2.nii.gz")
    assert_run(read_export(tmp_path).volumes(), expected.get_fdata(), expected.affine)


def slowly(folder, files, size=lambda content: 0):
    pause = 0.1 / len(files)
    for name, content in files:
        with (folder / name).open("wb", buffering=0) as file:
            os.ftruncate(file.fileno(), size(content))
            piece = len(content) // 5 + 1
            for start in range(0, len(content), piece):
                time.sleep(pause / 5)
                file.write(content[start : start + piece])


def preallocated(folder, files):
    slowly(folder, files, size=len)


def shuffled_twice(folder, files):
    files = files + [(f"again-{name}", content) for name, content in files if "Dump" not in name]
    for name, content in random.Random(1).sample(files, len(files)):
        (folder / name).write_bytes(content)


@pytest.mark.parametrize("events", [True, False], ids=["events", "polling"])
@pytest.mark.parametrize("manner", [slowly, preallocated, shuffled_twice])
@pytest.mark.parametrize("name", EXPORTS)
def test_watching_gives_the_same_volumes(data, tmp_path, name, manner, events):
    export = read_export(data / "scanner" / name / "in")
    expected = np.stack([volume.data for volume in export.volumes()], axis=-1)
    with watching(tmp_path, events=events) as received:
        manner(tmp_path, sample_files(data, name))
        received.wait(export.n_volumes)
    assert_run(received.volumes, expected, export.affine)
    assert {volume.tr for volume in received.volumes} == {export.tr}
    assert not received.statuses
