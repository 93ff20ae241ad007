import nibabel
import numpy as np
import pytest
from pydicom.uid import DeflatedExplicitVRLittleEndian

from streams.errors import InputError
from streams.scanner import convert, export, read_export
from tests.support.scanner import assert_run, ge, mosaics, voxels, write

DATA, OTHER = voxels(), voxels(3, seed=1)


def test_several_runs_are_listed_and_one_can_be_chosen(tmp_path):
    write(tmp_path / "a", mosaics(DATA))
    write(tmp_path / "b", ge(OTHER, series=8))
    with pytest.raises(InputError, match=r"5 \(4 volumes\), 8 \(3 volumes\).*--series"):
        read_export(tmp_path)
    assert_run(read_export(tmp_path, series=8).volumes(), OTHER)
    with pytest.raises(InputError, match="no run with series number 9"):
        read_export(tmp_path, series=9)


def test_a_run_outranks_single_volumes_and_its_own_conversion(tmp_path):
    write(tmp_path, ge(OTHER[..., :1], series=2, NumberOfTemporalPositions=1), "anatomical")
    write(tmp_path, mosaics(DATA))
    for _ in range(2):
        convert(tmp_path, tmp_path / "run.nii.gz")
    np.testing.assert_array_equal(nibabel.load(tmp_path / "run.nii.gz").dataobj, DATA)


def test_a_missing_volume_keeps_its_place_and_stops_a_conversion(tmp_path):
    write(tmp_path / "in", ge(DATA))[7].unlink()
    assert [volume.index for volume in read_export(tmp_path / "in").volumes()] == [0, 2, 3]
    with pytest.raises(InputError, match=r"missing or incomplete.*: 2\."):
        convert(tmp_path / "in", tmp_path / "run.nii")
    assert not (tmp_path / "run.nii").exists()


def test_dummy_volumes(tmp_path):
    write(tmp_path, mosaics(DATA))
    assert_run(read_export(tmp_path, dummy_volumes=1).volumes(), DATA[..., 1:])


def test_a_scale_that_starts_in_a_later_volume(tmp_path):
    files = mosaics(DATA)
    files[2].RescaleSlope = 0.5
    write(tmp_path / "in", files)
    convert(tmp_path / "in", tmp_path / "run.nii")
    np.testing.assert_array_equal(nibabel.load(tmp_path / "run.nii").dataobj, DATA * [1, 1, 0.5, 1])


def test_a_run_too_large_to_keep_is_read_again(tmp_path, monkeypatch):
    monkeypatch.setattr(export, "KEPT_BYTES", 1000)
    write(tmp_path, ge(DATA))
    run = read_export(tmp_path)
    assert_run(run.volumes(), DATA)
    write(tmp_path, ge(voxels(seed=2)))
    with pytest.raises(InputError, match="changed since"):
        list(run.volumes())


def test_an_anatomical_scan_does_not_stand_in_for_an_unreadable_run(tmp_path):
    write(tmp_path, ge(OTHER[..., :1], series=2, NumberOfTemporalPositions=1), "anatomical")
    assert read_export(tmp_path).n_volumes == 1
    write(tmp_path, mosaics(DATA), syntax=DeflatedExplicitVRLittleEndian)
    with pytest.raises(InputError, match="deflated"):
        read_export(tmp_path)
